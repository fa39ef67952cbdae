/* Serves requests under OpenTelemetry's contexts, written as OTEPs 4719 and 4947 say, and under
 * custom labels. Each request has a function of its own, so a sample's stack shows which labels it
 * must have. The argument is a library to load for attach(), if that is not linked in.
 *
 * After a line on standard input, it publishes another key, and a request blocks for good. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define TEXT(text) text, sizeof(text) - 1
#define KEPT __attribute__((noinline))

struct message {
    size_t size;
    uint8_t bytes[1024];
};

struct header {
    char signature[8];
    uint32_t version;
    uint32_t payload_size;
    volatile uint64_t published_ns;
    const void *payload;
};

struct record {
    uint8_t trace_id[16];
    uint8_t span_id[8];
    uint8_t valid;
    uint8_t flags;
    uint16_t size;
    char attributes[64];
};

struct custom_label {
    size_t key_size;
    const char *key;
    size_t value_size;
    const char *value;
};

struct custom_set {
    const struct custom_label *storage;
    size_t count;
    size_t capacity;
};

void attach(void *record, void *set) __attribute__((weak));

static void (*attach_context)(void *record, void *set);
static volatile uint64_t sink;
static volatile int has_tenant_key;

static void put(struct message *message, int field, const void *bytes, size_t size)
{
    message->bytes[message->size++] = field << 3 | 2;
    if (size > 127)
        message->bytes[message->size++] = size | 0x80;
    message->bytes[message->size++] = size > 127 ? size >> 7 : size;
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

static void put_pair(struct message *message, int field, const char *key, int type,
                     const void *bytes, size_t size)
{
    struct message value = {0};
    struct message pair = {0};

    put(&value, type, bytes, size);
    put(&pair, 1, key, strlen(key));
    put(&pair, 2, value.bytes, value.size);
    put(message, field, pair.bytes, pair.size);
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void publish(struct header *header, struct message *payload, int key_count)
{
    static const char *const keys[] = {"http.route", "http.method", "tenant"};
    struct message resource = {0};
    struct message array = {0};

    put_pair(&resource, 1, "telemetry.sdk.name", 1, TEXT("test"));
    put_pair(&resource, 1, "service.name", 1, TEXT("checkout"));
    put(payload, 1, resource.bytes, resource.size);
    for (int i = 0; i < key_count; i++) {
        struct message value = {0};

        put(&value, 1, keys[i], strlen(keys[i]));
        put(&array, 1, value.bytes, value.size);
    }
    put_pair(payload, 2, "threadlocal.schema_version", 1, TEXT("tlsdesc_v1_dev"));
    put_pair(payload, 2, "threadlocal.attribute_key_map", 5, array.bytes, array.size);
    header->published_ns = 0;
    __sync_synchronize();
    memcpy(header->signature, "OTEL_CTX", 8);
    header->version = 2;
    header->payload_size = payload->size;
    header->payload = payload->bytes;
    __sync_synchronize();
    header->published_ns = read_clock(CLOCK_BOOTTIME);
    prctl(0x53564d41, 0, header, sizeof(*header), "OTEL_CTX"); /* PR_SET_VMA */
}

static struct record make_record(uint8_t id, const char *attributes, size_t size)
{
    struct record record = {.valid = 1, .size = size};

    memset(record.trace_id, id, sizeof(record.trace_id));
    memset(record.span_id, id ? id + 1 : 0, sizeof(record.span_id));
    memcpy(record.attributes, attributes, size);
    return record;
}

static inline void spin(void)
{
    for (int i = 0; i < 300000; i++)
        sink += i;
}

KEPT static void in_cart(void)
{
    spin();
    usleep(20000);
}

KEPT static void in_search(void)
{
    spin();
}

KEPT static void in_invalid(void)
{
    spin();
}

KEPT static void in_custom(void)
{
    spin();
}

KEPT static void in_none(void)
{
    spin();
}

KEPT static void in_stuck(void)
{
    pause();
}

static void *serve(void *unused)
{
    static const struct custom_label labels[] = {
        {8, "customer", 4, "acme"}, {3, NULL, 4, "gone"}, {8, "customer", 5, "stale"}};
    struct custom_set set = {labels, 3, 3};
    struct record cart = make_record(0xa1, TEXT("\0\5/cart\1\3GET"));
    /* No trace, a value that is replaced, a key that is not in the map, and half an entry. */
    struct record search = make_record(0, TEXT("\0\4/old\11\1?\0\7/search\1\11GE"));
    struct record tenant = make_record(0, TEXT("\0\7/search\2\3new"));
    struct record invalid = cart;

    invalid.valid = 2;
    for (;;) {
        attach_context(&cart, NULL);
        in_cart();
        attach_context(has_tenant_key ? &tenant : &search, NULL);
        in_search();
        attach_context(&invalid, NULL);
        in_invalid();
        attach_context(NULL, &set);
        in_custom();
        attach_context(NULL, NULL);
        in_none();
    }
    return unused;
}

int main(int count, char **words)
{
    static struct message payloads[2];
    int fd = memfd_create("OTEL_CTX", MFD_CLOEXEC);
    struct record stuck = make_record(0xb1, TEXT("\0\6/stuck"));
    pthread_t thread;

    if (ftruncate(fd, sizeof(struct header)))
        return 1;

    struct header *header = mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

    close(fd);
    attach_context = count > 1 ? dlsym(dlopen(words[1], RTLD_LAZY), "attach") : attach;
    publish(header, &payloads[0], 2);
    pthread_create(&thread, NULL, serve, NULL);
    puts("ready");
    fflush(stdout);
    getchar();
    publish(header, &payloads[1], 3);
    has_tenant_key = 1;
    attach_context(&stuck, NULL);
    in_stuck();
    return 0;
}
