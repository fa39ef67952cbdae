/* Perl's own waits are operators, which have no frame. These are its common modules'. */
#include "runtime/perl/waits.h"

#include <stddef.h>

static const struct wait_rule rules[] = {
    {"Thread::Queue::dequeue*", WAIT_FOR_WORK},
    {"IO::Socket::accept", WAIT_FOR_WORK},
    {"Mojo::Reactor::*::one_tick", WAIT_FOR_WORK},
    {"HTTP::Tiny::request", WAIT_STALLED, REASON_NETWORK},
    {"LWP::UserAgent::send_request", WAIT_STALLED, REASON_NETWORK},
    {"XS_DBI_dispatch", WAIT_IN_WORK},
    {"Plack::Util::run_app", WAIT_IN_WORK},
    {"Mojolicious::handler", WAIT_IN_WORK},
    {"Mail::SpamAssassin::check", WAIT_IN_WORK},
    {NULL},
};

const struct runtime_waits perl_waits = {FRAME_PERL, rules};
