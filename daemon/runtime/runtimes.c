/* The table of runtimes. */
#include "runtime/runtimes.h"

#include <glib.h>

#include "runtime/beam/beam.h"
#include "runtime/coreclr/coreclr.h"
#include "runtime/cpython/cpython.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/perl/perl.h"
#include "runtime/php/php.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/peers.h"
#include "runtime/v8/v8.h"

static const struct runtime *const runtimes[] = {
    &hotspot_runtime, &v8_runtime,   &cpython_runtime, &deno_runtime, &bun_runtime,
    &php_runtime,     &ruby_runtime, &perl_runtime,    &beam_runtime, &coreclr_runtime,
};

const struct runtime *runtime_at(size_t index)
{
    return index < G_N_ELEMENTS(runtimes) ? runtimes[index] : NULL;
}

static void *list_markers(void *data)
{
    GPtrArray *all = g_ptr_array_new_null_terminated(0, NULL, TRUE);

    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        for (const char *const *marker = runtimes[i]->markers; *marker; marker++)
            g_ptr_array_add(all, (void *)*marker);
    }
    return g_ptr_array_free(all, FALSE);
}

const char *const *runtime_markers(void)
{
    static GOnce once = G_ONCE_INIT;

    return g_once(&once, list_markers, NULL);
}

const struct runtime *runtime_by_id(uint64_t id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i]->id == id)
            return runtimes[i];
    }
    return NULL;
}
