#include "loader/loader.h"

#include <deque>
#include <filesystem>

#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

struct Architecture {
  u16 machine;
  size_t word_size;
  std::endian order;
  std::string_view triplet;
  std::string_view vdso;
};

Architecture architecture_of(const elf::Reader& file) {
  constexpr std::array<Architecture, 11> known{{
      {EM_X86_64, 8, little, "x86_64-linux-gnu", "linux-vdso.so.1"},
      {EM_X86_64, 4, little, "x86_64-linux-gnux32", "linux-vdso.so.1"},
      {EM_386, 4, little, "i386-linux-gnu", "linux-gate.so.1"},
      {EM_AARCH64, 8, little, "aarch64-linux-gnu", "linux-vdso.so.1"},
      {EM_ARM, 4, little, "arm-linux-gnueabihf", "linux-vdso.so.1"},
      {EM_PPC64, 8, little, "powerpc64le-linux-gnu", "linux-vdso64.so.1"},
      {EM_PPC64, 8, big, "powerpc64-linux-gnu", "linux-vdso64.so.1"},
      {EM_PPC, 4, big, "powerpc-linux-gnu", "linux-vdso32.so.1"},
      {EM_S390, 8, big, "s390x-linux-gnu", "linux-vdso64.so.1"},
      {EM_RISCV, 8, little, "riscv64-linux-gnu", "linux-vdso.so.1"},
      {EM_MIPS, 8, little, "mips64el-linux-gnuabi64", "linux-vdso.so.1"},
  }};
  const Architecture own{file.header().e_machine, file.word_size(), file.order(), "", "linux-vdso.so.1"};
  for (const Architecture& other : known) {
    if (other.machine == own.machine && other.word_size == own.word_size && other.order == own.order) return other;
  }
  return own;
}

bool is_loader_name(std::string_view name) {
  return name.starts_with("ld-linux") || name.starts_with("ld64.so.") || name.starts_with("ld.so.");
}

std::string absolute(const std::string& path) {
  return path.starts_with('/') ? path : join_path(std::filesystem::current_path().string(), path);
}

}  // namespace

// One run of the loader: breadth first, each library once.
class Loader::Search {
 public:
  Search(const Loader& loader, const elf::Reader& file) : loader_(loader), architecture_(architecture_of(file)) {}

  LoadOrder run(const std::string& path, const std::string& shown, const FileStatus& status, elf::Needs needs) {
    objects_.push_back({path, shown, status, std::move(needs), nullptr, unlisted});
    std::string interpreter;
    for (size_t i = 0; i < objects_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows meanwhile
      if (interpreter.empty()) interpreter = objects_[i].needs.interpreter;
      for (const std::string& name : objects_[i].needs.libraries) request(name, objects_[i]);
    }
    place_interpreter(interpreter);
    return {true, architecture_.vdso, std::move(listed_)};
  }

  struct Object {
    std::string path;
    std::string name;
    FileStatus status;
    elf::Needs needs;
    const Object* loaded_by;
    size_t entry;
  };

  std::optional<Object> find(const std::string& name, const Object& user) const {
    if (contains(name, "/")) return open(expand(name, user));
    for (const std::string& directory : directories_for(user)) {
      if (auto found = open(join_path(directory, name))) return found;
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t unlisted = SIZE_MAX;

  std::string expand(std::string text, const Object& owner) const {
    const std::string_view triplet = architecture_.triplet;
    const bool multiarch =
        !triplet.empty() && status_if_exists(loader_.on_this_machine(join_path("/usr/lib", triplet)));
    const std::string lib =
        multiarch ? join_path("lib", triplet) : std::string(architecture_.word_size == 8 ? "lib64" : "lib");
    const std::string origin(directory_of(absolute(owner.path)));
    const std::string platform(triplet.substr(0, triplet.find('-')));
    for (const auto& [name, value] : {std::pair{"ORIGIN", &origin}, {"LIB", &lib}, {"PLATFORM", &platform}}) {
      text = replace_all(replace_all(text, std::string("${") + name + "}", *value), std::string("$") + name, *value);
    }
    return text;
  }

  // RPATH is inherited from whoever loaded a file, unless there is a RUNPATH, which is not.
  std::vector<std::string> directories_for(const Object& user) const {
    std::vector<std::string> directories;
    const auto add = [&](const std::string& list, const Object& owner) {
      for (const std::string_view directory : split(list, ':'))
        directories.push_back(contains(directory, "$") ? expand(std::string(directory), owner)
                                                       : std::string(directory));
    };
    for (const Object* owner = &user; owner != nullptr && !user.needs.runpath; owner = owner->loaded_by) {
      if (owner->needs.rpath && !owner->needs.runpath) add(*owner->needs.rpath, *owner);
    }
    if (!objects_.empty()) add(loader_.library_path_, objects_[0]);
    if (user.needs.runpath) add(*user.needs.runpath, user);
    if (user.needs.skips_default_directories) return directories;
    directories.insert(directories.end(), loader_.configured_directories_.begin(),
                       loader_.configured_directories_.end());
    for (const std::string& lib : {join_path("lib", architecture_.triplet),
                                   std::string(architecture_.word_size == 8 ? "lib64" : "lib32"), std::string("lib")}) {
      directories.insert(directories.end(), {"/" + lib, "/usr/" + lib});
    }
    return directories;
  }

  // The loader passes over a library for another architecture.
  std::optional<Object> open(const std::string& path) const {
    const std::string real = loader_.on_this_machine(path);
    if (!status_if_exists(real)) return std::nullopt;
    try {
      const InputFile input(real);
      const elf::Reader file(input.content());
      const bool fits = file.header().e_machine == architecture_.machine &&
                        file.word_size() == architecture_.word_size && file.order() == architecture_.order;
      if (!fits || file.header().e_type != ET_DYN) return std::nullopt;
      return Object{path, {}, input.status(), elf::read_needs(file), nullptr, unlisted};
    } catch (const std::runtime_error&) {
      return std::nullopt;
    }
  }

  const Object* loaded(const auto& matches) const {
    const auto found = std::ranges::find_if(objects_, matches);
    return found == objects_.end() ? nullptr : &*found;
  }

  void request(const std::string& name, const Object& user) {
    const Object* known =
        loaded([&](const Object& object) { return object.name == name || object.needs.soname == name; });
    std::optional<Object> found = known == nullptr ? find(name, user) : std::nullopt;
    if (found) known = loaded([&](const Object& object) { return same_inode(object.status, found->status); });
    if (known != nullptr) {
      if (known->entry != unlisted) listed_[known->entry].needed_by.push_back(user.name);
      return;
    }
    // A missing library is listed again for each file that needs it, as ldd does.
    listed_.push_back({name, found ? std::optional(found->path) : std::nullopt, {user.name}, is_loader_name(name)});
    if (found)
      objects_.push_back({found->path, name, found->status, std::move(found->needs), &user, listed_.size() - 1});
  }

  // It was loaded before all others, under the name that the program gives, and is listed before missing libraries.
  void place_interpreter(const std::string& path) {
    auto entry = std::ranges::find(listed_, true, &Dependency::is_interpreter);
    if (entry == listed_.end()) return;
    if (!path.empty() && status_if_exists(loader_.on_this_machine(path))) entry->path = path;
    for (; entry != listed_.begin() && !std::prev(entry)->path; --entry) std::iter_swap(entry, std::prev(entry));
  }

  const Loader& loader_;
  Architecture architecture_;
  std::deque<Object> objects_;
  std::vector<Dependency> listed_;
};

Loader::Loader(const std::string& root) : root_(root.empty() || real_path(root) == "/" ? "" : real_path(root)) {
  if (root.empty()) library_path_ = replace_all(environment("LD_LIBRARY_PATH").value_or(""), ";", ":");
  read_configuration("/etc/ld.so.conf", 0);
}

void Loader::read_configuration(const std::string& path, int depth) {
  constexpr int deepest = 4;
  const std::optional<FileStatus> status = status_if_exists(on_this_machine(path));
  if (depth > deepest || !status || kind_of(*status) != FileKind::regular) return;
  const std::string text = read_file(on_this_machine(path)).head(mib);
  for (std::string_view line : split_lines(without_byte_order_mark(text))) {
    line = trim(line.substr(0, line.find('#')));
    if (line.starts_with('/')) configured_directories_.push_back("/" + clean_path(line));
    if (!line.starts_with("include")) continue;
    const std::string_view pattern = trim(line.substr(std::string_view("include").size()));
    const std::string directory = pattern.starts_with('/') ? std::string(directory_of(pattern))
                                                           : join_path(directory_of(path), directory_of(pattern));
    if (!status_if_exists(on_this_machine(directory) + "/.")) continue;
    for (const TreeEntry& entry : list_directory(on_this_machine(directory))) {
      const std::string included = join_path(directory, entry.name);
      if (included != path && matches_glob(std::string(base_name(pattern)), entry.name))
        read_configuration(included, depth + 1);
    }
  }
}

// Symlinks are resolved here, since the kernel would take an absolute one out of the root.
std::string Loader::on_this_machine(std::string_view path) const {
  if (root_.empty()) return std::string(path);
  constexpr int most_links = 40;
  std::string resolved;
  std::string rest(path);
  for (int links = 0; !rest.empty();) {
    std::string_view remaining = rest;
    const std::string component(take_until(remaining, '/'));
    rest = std::string(remaining);
    if (component == "..") resolved.erase(std::min(resolved.rfind('/'), resolved.size()));
    if (is_one_of(component, {"", ".", ".."})) continue;
    std::error_code not_a_link;
    const std::string target = std::filesystem::read_symlink(join_path(root_ + resolved, component), not_a_link);
    if (not_a_link) {
      resolved += "/" + component;
      continue;
    }
    if (++links > most_links) return "";
    if (target.starts_with('/')) resolved.clear();
    rest.insert(0, target + "/");
  }
  return root_ + resolved;
}

std::string Loader::inner_name(const std::string& path) const {
  if (root_.empty()) return contains(path, "/") ? path : "./" + path;
  const std::string outer = join_path(real_path(openable_directory_of(path)), base_name(path));
  return is_inside(outer, root_) ? outer.substr(root_.size()) : absolute(path);
}

std::string Loader::locate(const std::string& path) const {
  const std::string inside = on_this_machine(inner_name(path));
  return status_if_exists(inside) ? inside : path;
}

LoadOrder Loader::list(const std::string& path) const {
  const InputFile input(locate(path));
  const unsigned type = elf::type_of(input.content().head(EI_NIDENT + 2));
  if (type != ET_EXEC && type != ET_DYN) return {};
  const elf::Reader file(input.content());
  elf::Needs needs = elf::read_needs(file);
  if (!needs.is_dynamic) return {};
  return Search(*this, file).run(inner_name(path), path, input.status(), std::move(needs));
}

std::optional<std::string> Loader::find_installed(const elf::Reader& user, const std::string& name) const {
  const auto found = contains(name, "/") ? std::nullopt : Search(*this, user).find(name, {});
  return found ? std::optional(found->path) : std::nullopt;
}

}  // namespace canon
