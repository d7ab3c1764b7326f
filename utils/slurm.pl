#!/usr/bin/env perl
# Runs jobs on a Slurm cluster. See docs/launchers.md, or slurm.pl --help.
use strict;
use warnings;
use FindBin qw($RealBin);

# -I and -S keep whatever Python environment is active, or half installed, out of the launcher.
exec 'python3', '-I', '-S', "$RealBin/../detoxy/launch/__main__.py", 'slurm.pl', @ARGV
  or print STDERR "slurm.pl: cannot start python3: $!\n";
exit 1;
