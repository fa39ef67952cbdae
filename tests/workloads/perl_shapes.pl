# Workloads with known stacks. The mode is the first argument.
use strict;
use utf8;

sub spin {
    my ($count, $sum) = (shift, 0);
    $sum = ($sum * 31 + $_) % 1000003 for 1 .. $count; # the hot line
    return $sum;
}

package Store::Shop {
    sub sixty { main::spin(6 * $_[1]) }
    sub thirty { main::spin(3 * $_[1]) }
}

sub zehn_größe { spin($_[0]) }

sub split_time {
    my ($rounds, $shop) = (shift, bless {}, 'Store::Shop');
    while ($rounds-- != 0) {
        my $unit = 1000 + int rand 2000;
        $shop->sixty($unit);
        Store::Shop->thirty($unit);
        zehn_größe($unit);
    }
}

sub descend {
    my ($depth, $rounds) = @_;
    $depth > 1 ? descend($depth - 1, $rounds) : split_time($rounds);
}

sub callback { my $count = 10000; List::Util::first(sub { spin($count) }, 1) }
sub sorting { my @sorted = sort { spin(10000) } 1, 2 }
sub evaluating { eval { eval 'spin(10000); 1' } }
sub sleeper { select undef, undef, undef, 0.002 }

sub mixed {
    require List::Util;
    while (1) {
        callback();
        sorting();
        evaluating();
        sleeper();
    }
}

$| = 1;
print "ready\n";
my $mode = shift;
mixed() if $mode eq 'mixed';
wait, exit if $mode eq 'forked' && fork;
require threads, threads->create(\&descend, 200, -1)->join if $mode eq 'threaded';
descend(200, $mode eq 'brief' ? 1500 : -1);
