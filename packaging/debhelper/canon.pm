# The dh addon: `dh $@ --with canon`, or Build-Depends: dh-sequence-canon.
use strict;
use warnings;
use Debian::Debhelper::Dh_Lib;

# A build-id has to be final before dh_dwz and dh_strip copy it into the dbgsym package.
insert_before('dh_missing', 'dh_canon_elf');

# Everything else comes after the last change to a file, and before md5sums is made.
insert_before('dh_installdeb', 'dh_canon');

# An addon from Build-Depends-Arch or -Indep may only add commands.
no warnings 'once';
my $scope = $Debian::Debhelper::DH::AddonAPI::DH_INTERNAL_ADDON_TYPE // 'both';
remove_command('dh_strip_nondeterminism') if $scope eq 'both';

1;
