#!/usr/bin/env perl
# Runs jobs on a Grid Engine cluster. See docs/launchers.md, or queue.pl --help.
use strict;
use warnings;
use FindBin qw($RealBin);

# -I and -S keep whatever Python environment is active, or half installed, out of the launcher.
exec 'python3', '-I', '-S', "$RealBin/../detoxy/launch/__main__.py", 'queue.pl', @ARGV
  or print STDERR "queue.pl: cannot start python3: $!\n";
exit 1;
