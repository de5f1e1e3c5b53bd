#!/usr/bin/env perl
# An outside optimizer: a kernel for each source line, so that a profiler times each line.
#
#     make PLANNER=samples/optimizers/by_line.pl samples/kalman.check
#
# It also states each kernel's lanes: enough that none holds over 32 scalars of the largest result.
use strict;
use warnings;
use Getopt::Long;
use JSON::PP;
use List::Util qw(all max product);

use constant { SCALARS_PER_LANE => 32, MOST_LANES => 32, THREADS => 64 };

GetOptions('o=s' => \my $plan_path) or exit 2;
unless (defined $plan_path and @ARGV == 1) {
    warn "usage: $0 DAG -o PLAN\n";
    exit 2;
}

sub kernel {
    my @calls   = @_;
    my $scalars = max 1, map { product @{ $_->{shape} // [] } } map { @{ $_->{results} } } @calls;
    my $lanes   = 1;
    $lanes *= 2 while $lanes < MOST_LANES and $scalars > $lanes * SCALARS_PER_LANE;
    return {
        calls              => [ map { $_->{id} } @calls ],
        lanes              => $lanes,
        elements_per_block => THREADS / $lanes,
    };
}

open my $dag_file, '<:raw', $ARGV[0] or die "$ARGV[0]: $!\n";
my $dag = decode_json(do { local $/; <$dag_file> });

# Uniforms depend on nothing else, so a first kernel can compute them all, once.
my (@uniform_calls, @lines);
my $previous_line = '';
for my $call (@{ $dag->{main}{calls} }) {
    if (all { $_->{uniform} } @{ $call->{results} }) {
        push @uniform_calls, $call;
        next;
    }
    my $line = "$call->{at}{file}:$call->{at}{line}";
    push @lines, [] if $line ne $previous_line;
    push @{ $lines[-1] }, $call;
    $previous_line = $line;
}

my $plan = {
    format   => 'fus.plan',
    version  => 1,
    dag_hash => $dag->{hash},
    kernels  => [ map { kernel(@$_) } grep { @$_ } \@uniform_calls, @lines ],
};
open my $plan_file, '>:raw', $plan_path or die "$plan_path: $!\n";
print {$plan_file} JSON::PP->new->utf8->canonical->pretty->encode($plan);
close $plan_file or die "$plan_path: $!\n";
