/* The runtime's library is stripped, and waits alike for a lock and for work. So only a method
 * makes a wait a stall. */
#include "runtime/coreclr/waits.h"

#include <stddef.h>

#define THREADING "System.Threading."

static const struct wait_rule rules[] = {
    {THREADING "Thread.Sleep*", WAIT_SLEEP},
    {THREADING "Thread.*Join*", WAIT_CONDITION},
    {THREADING "Monitor.*Wait*", WAIT_CONDITION},
    {THREADING "WaitHandle.*Wait*", WAIT_CONDITION},
    {THREADING "ManualResetEventSlim.Wait", WAIT_CONDITION},
    {THREADING "SemaphoreSlim.Wait*", WAIT_CONDITION},
    {THREADING "Monitor.*Enter*", WAIT_STALLED, REASON_LOCK, "monitor", LOCK_BY_CALLER},
    {THREADING "Lock.*Enter*", WAIT_STALLED, REASON_LOCK, "Lock", LOCK_BY_CALLER},
    {THREADING "ReaderWriterLockSlim.*Enter*", WAIT_STALLED, REASON_LOCK, "ReaderWriterLockSlim",
     LOCK_BY_CALLER},
    {"System.GC.*Collect", WAIT_STALLED, REASON_GC},
    {THREADING "LowLevelLifoSemaphore.*Wait*", WAIT_FOR_WORK},
    {THREADING "PortableThreadPool.*Thread.*ThreadStart", WAIT_FOR_WORK},
    {THREADING "TimerQueue.TimerThread", WAIT_FOR_WORK},
    {"System.Net.Sockets.SocketAsyncEngine.EventLoop", WAIT_FOR_WORK},
    {"System.Collections.Concurrent.BlockingCollection<T>.TryTake*", WAIT_FOR_WORK},
    {THREADING "ThreadPoolWorkQueue.Dispatch", WAIT_IN_WORK},
    {NULL},
};

const struct runtime_waits coreclr_waits = {FRAME_DOTNET, rules};
