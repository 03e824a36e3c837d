# shellcheck shell=bash
# Makes the benchmark's inputs from Debian packages, once, in the current directory.

unpack() { # DIRECTORY PACKAGE...
  local directory=$1 package
  shift
  mkdir -p "$directory.debs" "$directory"
  (cd "$directory.debs" && apt-get download -qq "$@" 2>/dev/null)
  for package in "$directory.debs"/*.deb; do dpkg-deb -x "$package" "$directory"; done
}

# Copies the first COUNT regular files that match, by name, into directories of at most 250.
collect() { # FROM GLOB COUNT TO
  local file index=0
  while IFS= read -r file; do
    mkdir -p "$4/$((index / 250))"
    cp "$file" "$4/$((index / 250))/$index-${file##*/}"
    index=$((index + 1))
  done < <(find "$1" -type f -name "$2" | LC_ALL=C sort | sed -n "1,$3p")
  ((index == $3)) || echo "bench: only $index of $3 files for $4" >&2
}

make_libraries() {
  local file total=0
  unpack unpacked/libraries libssl-dev libc6-dev libstdc++-12-dev libpython3.11-dev libprotobuf-dev libicu-dev \
    libgnutls28-dev libxml2-dev libglib2.0-dev libsqlite3-dev libgsl-dev libx11-dev libgmp-dev libcairo2-dev
  mkdir libraries
  while IFS= read -r file && ((total < 100000000)); do
    cp "$file" "libraries/$total.a"
    total=$((total + $(stat -c %s "$file")))
  done < <(find unpacked/libraries -type f -name '*.a' ! -name libicudata.a | LC_ALL=C sort)
}

# Debian's own have no time in them, so they are compressed again with one.
make_gzip() {
  unpack unpacked/gzip manpages-dev manpages-de manpages-de-dev manpages-fr manpages-fr-dev manpages-ja manpages-es \
    libssl-doc
  collect unpacked/gzip '*.gz' 5000 gzip
  gzip -dr gzip
  gzip -9r gzip
}

make_jars() {
  local packages
  mapfile -t packages < <(apt-cache depends --recurse --important maven groovy libspring-web-java libjetty9-java gradle |
    grep -x 'lib.*-java')
  unpack unpacked/jars "${packages[@]}"
  collect unpacked/jars '*.jar' 150 jars
}

make_bytecode() {
  unpack unpacked/python libpython3.11-stdlib libpython3.11-minimal python3-django python3-sympy
  python3 -m compileall -qq unpacked/python || true
  collect unpacked/python '*.pyc' 2000 bytecode
}

make_plain() {
  unpack unpacked/plain libboost1.74-dev
  collect unpacked/plain '*.hpp' 10000 plain
}

make_libssl() {
  local library
  mkdir libssl
  (cd libssl && apt-get download -qq libssl-dev 2>/dev/null && mv ./*.deb a.deb)
  dpkg-deb --fsys-tarfile libssl/a.deb >libssl/data.tar
  dpkg-deb -R libssl/a.deb libssl/tree
  for library in libssl/tree/usr/lib/*/libssl.a; do
    mkdir libssl/objects
    ar x --output libssl/objects "$library"
    rm "$library"
    find libssl/objects -type f | LC_ALL=C sort -r | xargs ar rcsD "$library"
  done
  rebuild libssl/tree libssl/b.deb
}

make_libtorch() {
  local library offset
  mkdir libtorch
  (cd libtorch && apt-get download -qq libtorch1.13 2>/dev/null && mv ./*.deb a.deb)
  dpkg-deb -R libtorch/a.deb libtorch/tree
  library=$(find libtorch/tree -type f -name 'libtorch_cpu.so*')
  # In the middle of the code, a "mov $1, %eax" becomes "mov $2, %eax".
  offset=$(LC_ALL=C grep -obUaP '\xb8\x01\x00\x00\x00\xc3' "$library" | cut -d: -f1 | sed -n 100p)
  printf '\002' | dd of="$library" bs=1 seek=$((offset + 1)) conv=notrunc status=none
  rebuild libtorch/tree libtorch/b.deb
}

# Ceph's client library, joined with its debug info again.
make_debug() {
  local library id
  unpack unpacked/debug librados2 librados2-dbg
  mkdir debug
  library=$(find unpacked/debug -type f -name 'librados.so.*')
  id=$(readelf -n "$library" | sed -n 's|.*Build ID: \(..\)|\1/|p')
  objcopy --decompress-debug-sections "unpacked/debug/usr/lib/debug/.build-id/$id.debug" unpacked/library.debug
  eu-unstrip -o debug/library.so "$library" unpacked/library.debug
}

make_image() {
  unpack unpacked/bundle/rootfs perl-base perl-modules-5.36 libpython3.11-stdlib coreutils libc6
  umoci init --layout image
  umoci new --image image:latest
  umoci insert --rootless --image image:latest unpacked/bundle/rootfs /
  umoci gc --layout image
}

make_pdfs() {
  unpack unpacked/pdfs texlive-base
  collect unpacked/pdfs '*.pdf' 40 pdfs
}

# Two builds of THOUSANDS thousand small files, as trees, tars and zips. They differ in times, in order and in one file.
make_members() { # DIRECTORY THOUSANDS
  local side number
  for side in a b; do
    for ((number = 0; number < $2; number++)); do
      mkdir -p "$1/$side/usr/share/part-$number"
      seq -f "file %g of part $number, with some text, with some text, with some text" 1000 |
        split -l 1 -a 3 -d --additional-suffix=.txt - "$1/$side/usr/share/part-$number/file-"
    done
    echo "$side" >"$1/$side/usr/share/part-0/file-000.txt"
    (cd "$1/$side" && find usr | if [[ $side == a ]]; then sort; else cat; fi >../list)
    tar -C "$1/$side" --no-recursion -T "$1/list" -cf "$1/$side.tar"
    (cd "$1/$side" && bsdtar -n -T ../list --format zip -cf "../$side.zip")
  done
}
make_thousands() { make_members thousands 100; }
make_million() { make_members million 1000; }

rebuild() { # TREE PACKAGE
  (cd "$1" && cut -c35- DEBIAN/md5sums | xargs -d '\n' md5sum >DEBIAN/new && mv DEBIAN/new DEBIAN/md5sums)
  dpkg-deb --root-owner-group -b "$1" "$2" >/dev/null
  rm -r "$1"
}

make_input() { # NAME
  [[ -e $1.done ]] && return
  echo "bench: preparing $1" >&2
  rm -rf "$1" unpacked
  "make_$1"
  touch "$1.done"
  rm -rf unpacked
}
