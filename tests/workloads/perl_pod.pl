# Formats a manual as perldoc does, as many times as the argument says.
use strict;
use Pod::Text;

sub format_manual {
    my $parser = Pod::Text->new;
    $parser->output_string(\my $text);
    $parser->parse_file($INC{'Pod/Text.pm'});
}

format_manual() for 1 .. shift;
