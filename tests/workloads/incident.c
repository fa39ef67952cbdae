/* The troubles that the dashboard's tests look into. Amounts are milliseconds of CPU time, unless a
 * scenario says otherwise. */
#include "crew.h"

#include <sys/mman.h>
#include <sys/random.h>

#define MARKUP_THREAD "<img src=x>&\"'"

/* A macro, so that the time is its user's own: even an inlined function has a frame. */
#define COMPUTE(ns)                                                                                \
    for (int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + (ns);                                  \
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)                                                \
        for (int i = 0; i < 200000; i++)                                                           \
    __asm__ volatile("")

NAMED static void rebuild_index(long ms, long unused)
{
    COMPUTE(ms * MS);
}

NAMED static void price_basket(void)
{
    COMPUTE(2 * MS);
}

NAMED static void look_up_stock(void)
{
    COMPUTE(1 * MS);
}

NAMED static void validate_coupons(void)
{
    COMPUTE(6 * MS);
}

/* Version 2 does more for each request. */
NAMED static void handle_requests(long count, long version)
{
    for (long i = 0; i < count; i++) {
        price_basket();
        look_up_stock();
        if (version == 2)
            validate_coupons();
        rest(12 * MS);
    }
}

NAMED static void make_session_keys(long ms, long unused)
{
    static char keys[1 << 16];

    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < ms * MS)
        if (getrandom(keys, sizeof(keys), 0) < 0)
            abort();
}

NAMED static void flush_metrics(void)
{
    COMPUTE(100 * MS);
}

/* A burst in each of so many seconds, with light work between them. */
NAMED static void stall_every_second(long seconds, long unused)
{
    for (long i = 0; i < seconds; i++) {
        for (int tick = 0; tick < 10; tick++) {
            look_up_stock();
            rest(50 * MS);
        }
        rest(1000 * MS - now_ns(CLOCK_REALTIME) % (1000 * MS));
        flush_metrics();
    }
}

NAMED static void cache_thumbnail(void)
{
    const size_t size = 1 << 20;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        abort();
    memset(pages, 1, size);
}

/* Takes so many mebibytes, and waits to be killed. */
NAMED static void grow(long mebibytes, long unused)
{
    for (long i = 0; i < mebibytes; i++) {
        cache_thumbnail();
        rest(5 * MS);
    }
    announce_ready();
    pause();
}

/* The assembler takes any name in quotes. */
NAMED static void
marked_up(struct member *member) __asm__("\"</script><img src=x onerror=alert(1)>\"");

NAMED static void marked_up(struct member *member)
{
    for (long round = 0; round < member->amount; round++) {
        COMPUTE(1 * MS);
        rest(1 * MS);
    }
}

static void markup(long ms, long unused)
{
    crew_run(CREW({MARKUP_THREAD, marked_up, -1, ms}));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"spike", rebuild_index},
        {"requests", handle_requests},
        {"kernel", make_session_keys},
        {"stalls", stall_every_second},
        {"grow", grow},
        {"markup", markup},
        {NULL},
    };

    return crew_main(argc, argv, scenarios);
}
