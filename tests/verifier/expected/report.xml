<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="6" failures="4" errors="0" skipped="0">
  <testsuite name="canon verify" tests="6" failures="4" errors="0" skipped="0">
    <testcase classname="canon" name="gone.txt"><failure type="missing-file" message="only in A">missing-file  gone.txt
  only in A
  fix: look for a build step that depends on what is installed, or that failed quietly
</failure></testcase>
    <testcase classname="canon" name="noisy.gz"><system-out>gzip.header  noisy.gz
gzip.mtime  noisy.gz
</system-out></testcase>
    <testcase classname="canon" name="real.txt"><failure type="content" message="text differs: 1 line only in A, 1 only in B">content  real.txt
  text differs: 1 line only in A, 1 only in B
    @@ -1,1 +1,1 @@
    -limit = &lt;1 &amp; 2&gt;
    +limit = &lt;1 &amp; 3&gt;
</failure></testcase>
    <testcase classname="canon" name="same.txt"></testcase>
    <testcase classname="canon" name="stamp"><failure type="timestamp" message="the file holds a date or time">timestamp  stamp
  the file holds a date or time
    A: made 2024-03-04
    B: made 2025-10-11
  fix: take the date from SOURCE_DATE_EPOCH, or leave it out
</failure></testcase>
    <testcase classname="canon" name="sum"><failure type="timestamp" message="the text holds the digest of a file that differs">timestamp  sum
  the text holds the digest of a file that differs; this follows from stamp: the file holds a date or time
</failure></testcase>
  </testsuite>
</testsuites>
