// While the loader's lock is held, waits for a thread that makes the first call of an allocator.
// Then checks that another first call leaves the loader's error in place.
#include <dlfcn.h>
#include <malloc.h>

#include <cstdlib>
#include <thread>

__attribute__((constructor)) static void start()
{
    std::thread([] { free(valloc(64)); }).join();
    dlsym(RTLD_DEFAULT, "no_such_symbol");
    free(memalign(64, 64));
    if (!dlerror())
        abort();
}
