# The dh addon: `dh $@ --with canon`, or Build-Depends: dh-sequence-canon.
use strict;
use warnings;
use Debian::Debhelper::Dh_Lib;

# A build-id has to be final before dh_dwz and dh_strip copy it into the dbgsym package.
insert_before('dh_missing', 'dh_canon_elf');

# Everything else comes after the last change to a file, and before md5sums is made.
insert_before('dh_installdeb', 'dh_canon');

# dh_strip_nondeterminism stays in the sequence. It removes noise that canon keeps, such as the modes in a zip.

1;
