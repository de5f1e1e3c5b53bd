#!/usr/bin/env perl
# An outside optimizer: a kernel for each source line, so that a profiler times each line.
# A call across the batch, or on each row of a table, gets a kernel of its own.
#
#     make PLANNER=samples/optimizers/by_line.pl samples/kalman.check
#
# It also states each kernel's lanes: enough that none holds over 32 scalars of the largest result.
use strict;
use warnings;
use Getopt::Long;
use JSON::PP;
use List::Util qw(any max product);

use constant { SCALARS_PER_LANE => 32, MOST_LANES => 32 };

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
    return { calls => [ map { $_->{id} } @calls ], lanes => $lanes };
}

# Calls share a kernel if this gives the same text for them.
sub group {
    my ($call) = @_;
    my $result = $call->{results}[0];
    # These may need all of an argument, or give a result that is whole only when their kernel ends.
    return "alone $call->{id}" if $call->{kind} =~ /^(batch_|take)/ or $result->{rows};
    return 'uniforms' if $result->{uniform};
    return "$call->{at}{file}:$call->{at}{line}";
}

open my $dag_file, '<:raw', $ARGV[0] or die "$ARGV[0]: $!\n";
my $dag = decode_json(do { local $/; <$dag_file> });

# Uniforms that depend on no element are computed once, in a first kernel.
my (@first, @groups, %is_made_later);
my $previous_group = '';
for my $call (@{ $dag->{main}{calls} }) {
    my $group = group($call);
    if ($group eq 'uniforms' and not any { $is_made_later{ $_->{value} // '' } } @{ $call->{args} }) {
        push @first, $call;
        next;
    }
    $is_made_later{ $_->{id} } = 1 for @{ $call->{results} };
    push @groups, [] if $group ne $previous_group;
    push @{ $groups[-1] }, $call;
    $previous_group = $group;
}

my $plan = {
    format   => 'fus.plan',
    version  => 1,
    dag_hash => $dag->{hash},
    kernels  => [ map { kernel(@$_) } grep { @$_ } \@first, @groups ],
};
open my $plan_file, '>:raw', $plan_path or die "$plan_path: $!\n";
print {$plan_file} JSON::PP->new->utf8->canonical->pretty->encode($plan);
close $plan_file or die "$plan_path: $!\n";
