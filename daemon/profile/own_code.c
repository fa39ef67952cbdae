/* Finds a program's own frames, from tables of the places and names of everything else. */
#include "profile/own_code.h"

#include "profile/frame_text.h"
#include "profile/function_id.h"
#include "profile/language.h"

#include <string.h>

/* clang-format off */
static const char *const system_folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", NULL};

/* These also count elsewhere, as they do in a JDK, in conda or in Nix. */
static const char *const system_libraries[] = {
    "[", "ld-", "libc.so", "libc-2", "libm.so", "libpthread", "libstdc++", "libc++", "libgcc_s",
    "libjemalloc", "libtcmalloc", "libmimalloc", "libssl", "libcrypto", "libz.so", "libpython",
    "libnode", "libuv", "libjvm", "libjava", "libjli", "libjimage", "libnio", "libnet.", "libzip",
    "libverify", "libpilotlight-heap", NULL};

static const char *const runtimes[] = {
    "node", "nodejs", "java", "python", "pypy", "ruby", "perl", "php", "php-fpm", "bash", "dash",
    "sh", NULL};

static const char *const dependency_folders[] = {
    "/usr/include/", "/include/c++/", "/pkg/mod/", "/vendor/", "/third_party/", "/.cargo/",
    "/rustc/", "/site-packages/", "/dist-packages/", "/lib-dynload/", "/node_modules/", NULL};

/* What static binaries and imported names have of C, C++, Rust and their runtimes. */
static const char *const library_prefixes[] = {
    "__", "_IO_", "_int_", "_dl_", "_Py", "pthread_", "std::", "core::", "alloc::", "<std::",
    "<core::", "<alloc::", "tokio::", "operator new", "operator delete", "node::", "uv_", NULL};

static const char *const library_names[] = {
    "_start", "start_thread", "clone", "clone3", "syscall", "malloc", "calloc", "realloc", "free",
    "cfree", "sysmalloc", "memcpy", "memmove", "memset", "memcmp", "strlen", "strcmp", "printf",
    "fprintf", "sprintf", "snprintf", "vfprintf", "vsnprintf", "read", "write", "recv", "send",
    "fsync", "fdatasync", "poll", "epoll_wait", "futex_wait", "nanosleep", "clock_nanosleep",
    "usleep", "sleep", "qsort", "[unknown]", NULL};

/* The first part of each package of Go's standard library that is seen in profiles. */
static const char *const go_packages[] = {
    "archive", "bufio", "bytes", "cmp", "compress", "container", "context", "crypto", "database",
    "encoding", "errors", "fmt", "hash", "html", "image", "internal", "io", "iter", "log", "maps",
    "math", "mime", "net", "os", "path", "reflect", "regexp", "runtime", "slices", "sort",
    "strconv", "strings", "sync", "syscall", "text", "time", "unicode", "unique", "vendor", NULL};

/* A class does not say which JAR it is from, so these are the common frameworks. */
static const char *const java_libraries[] = {
    "com.sun.", "jakarta.", "kotlin.", "kotlinx.", "scala.", "clojure.", "groovy.", "akka.",
    "org.springframework.", "org.apache.", "org.eclipse.", "org.hibernate.", "org.jboss.",
    "org.postgresql.", "org.slf4j.", "ch.qos.logback.", "io.netty.", "io.grpc.", "io.vertx.",
    "io.undertow.", "io.micrometer.", "io.opentelemetry.", "reactor.", "okhttp3.", "okio.",
    "com.fasterxml.", "com.google.common.", "com.google.gson.", "com.google.protobuf.",
    "com.mysql.", "com.zaxxer.", NULL};
/* clang-format on */

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool contains_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

bool module_is_runtime(const char *path)
{
    const char *name = path_name(path);
    g_autofree char *unversioned = g_strndup(name, strcspn(name, "0123456789"));

    return g_strv_contains(runtimes, unversioned);
}

/* Programs live under /usr/lib too, as PostgreSQL does. */
static bool is_library_module(const char *path)
{
    return (strstr(path_name(path), ".so") && starts_with_any(path, system_folders)) ||
           starts_with_any(path_name(path), system_libraries) || module_is_runtime(path) ||
           contains_any(path, dependency_folders);
}

static bool is_go_library(const struct frame *frame)
{
    size_t length = strcspn(frame->name, "./");
    g_autofree char *package = g_strndup(frame->name, length);

    /* Assembly functions, such as `aeshashbody`, have no package. */
    return frame->name[length] ? g_strv_contains(go_packages, package)
                               : g_str_has_suffix(frame->file, ".s");
}

/* `go build -trimpath` leaves only a module's version. `go install` builds there too. */
static bool is_in_dependency(const struct frame *frame)
{
    const char *version = strstr(frame->file, "@v");

    if (g_str_has_suffix(frame->file, ".go") && g_str_has_prefix(frame->name, "main."))
        return false;
    return contains_any(frame->file, dependency_folders) ||
           (version && g_ascii_isdigit(version[2]));
}

static bool is_own_native(const struct frame *frame)
{
    /* A bare address says nothing of whose it is. */
    if (frame->flags & FRAME_UNNAMED && !*frame->module)
        return false;
    return frame->category == CATEGORY_NATIVE_C && !is_library_module(frame->module) &&
           !is_in_dependency(frame) && !starts_with_any(frame->name, library_prefixes) &&
           !g_strv_contains(library_names, frame->name) && !is_go_library(frame);
}

bool frame_is_own(const struct frame *original)
{
    g_autofree struct frame *parsed = function_parse(original);
    const struct frame *frame = parsed ?: original;

    if (frame->kind == FRAME_NATIVE)
        return is_own_native(frame);
    if (frame->category != CATEGORY_APP || frame->flags & FRAME_UNNAMED)
        return false;
    if (frame->kind == FRAME_JAVA)
        return !starts_with_any(frame->name, java_libraries) && !strstr(frame->name, "$$Lambda");
    return language_of(frame->kind) != NULL;
}

static bool is_native(const struct frame *frame)
{
    return strcmp(frame_language_name(frame), "c") == 0;
}

/* Native code that a script calls is its runtime or an extension, wherever it lies. */
static bool takes_over(const struct frame *own, const struct frame *outer_own)
{
    return !outer_own || !is_native(own) || is_native(outer_own);
}

const struct frame *frames_innermost_own(const struct frame *const *frames, size_t depth)
{
    const struct frame *owner = NULL;

    for (size_t i = 0; i < depth; i++)
        if (frame_is_own(frames[i]) && takes_over(frames[i], owner))
            owner = frames[i];
    return owner;
}

uint32_t *profile_owners(const struct profile *profile)
{
    g_autofree bool *is_own = g_new0(bool, profile->frames->len + 1);
    uint32_t *owners = g_new0(uint32_t, profile->stacks->len);

    for (uint32_t id = 0; id < profile->frames->len; id++)
        is_own[id] = frame_is_own(profile_frame(profile, id));
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        uint32_t outer = owners[stack->parent];
        bool owns = is_own[stack->frame] &&
                    takes_over(profile_leaf(profile, id),
                               outer == STACK_ROOT ? NULL : profile_leaf(profile, outer));
        owners[id] = owns ? id : outer;
    }
    return owners;
}
