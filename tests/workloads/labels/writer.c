/* The thread-local variables of OpenTelemetry and Polar Signals, as a library or a part of the
 * program. -DBALLAST makes the block too large for the loader's spare static room. */
#include <stdint.h>

const uint32_t custom_labels_abi_version = 1;
__thread char before[24] __attribute__((aligned(64))) = {1};
__thread void *volatile otel_thread_ctx_v1;
__thread void *volatile custom_labels_current_set;
#ifdef BALLAST
__thread char ballast[1 << 20];
#endif

void attach(void *record, void *set)
{
    otel_thread_ctx_v1 = record;
    custom_labels_current_set = set;
}
