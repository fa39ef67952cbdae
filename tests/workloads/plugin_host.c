/* `plugin_host keep|unlink MILLISECONDS ROUNDS LIBRARY…` loads each library in turn, prints where
 * it landed, spins in it and unloads it. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "spinner.h"

static KEPT_APART bool run_plugin(const char *path, long milliseconds, bool unlinks)
{
    void *library = dlopen(path, RTLD_NOW);

    if (!library || (unlinks && unlink(path) < 0))
        return false;

    void (*run)(long) = dlsym(library, "plugin_run");

    if (printf("%p\n", run) < 0 || fflush(stdout) != 0)
        return false;
    run(milliseconds);
    return dlclose(library) == 0;
}

int main(int argc, char **argv)
{
    for (long round = argc > 4 ? strtol(argv[3], NULL, 10) : 0; round > 0; round--) {
        for (int i = 4; i < argc; i++) {
            if (!run_plugin(argv[i], strtol(argv[2], NULL, 10), strcmp(argv[1], "unlink") == 0))
                return 1;
        }
    }
    return 0;
}
