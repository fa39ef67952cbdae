/* The places in which containerd, CRI-O, Docker, Podman and the kubelet write containers' names. */
#include "process/container_state.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "process/json_strings.h"
#include "process/workload.h"

#define NAME_CHARS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-"
#define HEX_CHARS G_CSET_DIGITS "abcdef"

enum {
    UUID_LENGTH = 36,
    STATIC_UID_LENGTH = 32, /* a hash of the manifest, without dashes */
    MIN_CUT_ID_LENGTH = 8,
    MAX_LINES = 1 << 16,
    MAX_LOG_ENTRIES = 1 << 16,
};

struct container_search {
    int root_fd;
    const struct container_key *key;
    struct container_names names;
    char project[CONTAINER_NAME_SIZE]; /* these two are Compose's */
    char service[CONTAINER_NAME_SIZE];
    bool is_own_entry; /* while reading Podman's list */
};

/* The kubelet's cgroup for a pod is podUID, or kubepods-QOS-podUID.slice with `_` for `-`. */
static void parse_pod_uid(const char *cgroup, struct container_key *key)
{
    const char *at = strstr(cgroup, "kubepods");

    while (at && (at = strstr(at + 1, "pod"))) {
        const char *uid = at + strlen("pod");
        size_t length = strspn(uid, HEX_CHARS "_-");

        if (strchr("/-", at[-1]) && (length == UUID_LENGTH || length == STATIC_UID_LENGTH)) {
            g_strlcpy(key->pod_uid, uid, length + 1);
            g_strdelimit(key->pod_uid, "_", '-');
        }
    }
}

bool container_key_parse(const char *cgroup, const char *id, struct container_key *key)
{
    /* The first, since a user can name the cgroups below it. */
    const char *user = strstr(cgroup, "/user@");

    *key = (struct container_key){0};
    parse_pod_uid(cgroup, key);
    g_strlcpy(key->id, id, sizeof(key->id));
    key->is_podman = strstr(cgroup, "/libpod-");
    key->owner = user ? (uid_t)strtoul(user + strlen("/user@"), NULL, 10) : 0;
    return *key->id || *key->pod_uid;
}

static void set_name(char field[CONTAINER_NAME_SIZE], const char *text)
{
    size_t length = strspn(text, NAME_CHARS);

    if (!*field && !text[length] && length < CONTAINER_NAME_SIZE)
        memcpy(field, text, length + 1);
}

static int open_in_root(const struct container_search *search, const char *path, int flags)
{
    struct open_how how = {
        .flags = flags | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };

    return (int)syscall(SYS_openat2, search->root_fd, path, &how, sizeof(how));
}

/* A user's links may lead anywhere. So a file is opened only once it is known to be regular and,
 * unless `owner` is 0, that user's own. */
static int open_file(const struct container_search *search, const char *path, uid_t owner)
{
    AUTO_FD fd = open_in_root(search, path, O_PATH);
    struct stat about;
    char link[32];

    if (fd < 0 || fstat(fd, &about) < 0 || !S_ISREG(about.st_mode) ||
        (owner && about.st_uid != owner))
        return -1;
    g_snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* The first group of the first line that matches, in one of the host's files; or NULL. */
static char *find_line(const struct container_search *search, const char *path, const char *pattern)
{
    int fd = open_file(search, path, 0);
    g_autoptr(FILE) file = fd < 0 ? NULL : fdopen(fd, "r");
    g_autoptr(GRegex) regex = file ? g_regex_new(pattern, G_REGEX_RAW, 0, NULL) : NULL;
    char line[PATH_MAX];

    for (int i = 0; file && i < MAX_LINES && fgets(line, sizeof(line), file); i++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (g_regex_match(regex, line, 0, &match))
            return g_match_info_fetch(match, 1);
    }
    return NULL;
}

/* Takes `path`. Returns whether the container has its name now. */
static bool read_json(struct container_search *search, char *path, json_string_fn *visit)
{
    AUTO_FD fd = open_file(search, path, search->key->owner);

    g_free(path);
    if (fd >= 0)
        json_strings_read(fd, visit, search);
    return *search->names.name;
}

/* Docker's labels, and the annotations of an OCI bundle, where CRI-O also puts the labels. */
static void take_label(struct container_search *search, const char *key, const char *value)
{
#define FIELD(name) offsetof(struct container_search, name)
    static const struct {
        char key[40];
        bool is_of_pods;
        size_t offset;
    } labels[] = {
        {"io.kubernetes.cri.sandbox-name", true, FIELD(names.pod)},
        {"io.kubernetes.cri.sandbox-namespace", true, FIELD(names.pod_namespace)},
        {"io.kubernetes.cri.container-name", true, FIELD(names.name)},
        {"io.kubernetes.pod.name", true, FIELD(names.pod)},
        {"io.kubernetes.pod.namespace", true, FIELD(names.pod_namespace)},
        {"io.kubernetes.container.name", true, FIELD(names.name)},
        {"nerdctl/name", false, FIELD(names.name)},
        {"com.docker.swarm.service.name", false, FIELD(names.workload)},
        {"com.docker.compose.project", false, FIELD(project)},
        {"com.docker.compose.service", false, FIELD(service)},
    };

    /* An image's labels become its containers', so those of pods count in a pod's cgroup only. */
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        if (labels[i].is_of_pods == !!*search->key->pod_uid && g_str_equal(key, labels[i].key))
            set_name((char *)search + labels[i].offset, value);
    /* The others call the pause container so. */
    if (g_str_equal(key, "io.kubernetes.cri.container-type") && g_str_equal(value, "sandbox"))
        set_name(search->names.name, "POD");
}

static void on_bundle_string(const char *path, const char *value, void *search)
{
    if (g_str_has_prefix(path, "/annotations/"))
        take_label(search, path + strlen("/annotations/"), value);
}

static bool read_containerd(struct container_search *search)
{
    static const char *const states[] = {"/run", "/run/k3s", "/run/k0s",
                                         "/var/snap/microk8s/common/run"};
    const char *space = *search->key->pod_uid ? "k8s.io" : "default";

    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        if (read_json(
                search,
                g_strdup_printf("%s/containerd/io.containerd.runtime.v2.task/%s/%s/config.json",
                                states[i], space, search->key->id),
                on_bundle_string))
            return true;
    return false;
}

/* Podman and CRI-O share a library, whose folders are named after the storage driver. */
static bool read_storage(struct container_search *search, const char *root, const char *file,
                         json_string_fn *visit)
{
    static const char drivers[][8] = {"overlay", "btrfs", "zfs", "vfs"};

    for (size_t i = 0; root && i < G_N_ELEMENTS(drivers); i++)
        if (read_json(search, g_strdup_printf("%s/%s-containers/%s", root, drivers[i], file),
                      visit))
            return true;
    return false;
}

static bool read_crio(struct container_search *search)
{
    g_autofree char *file = g_strconcat(search->key->id, "/userdata/config.json", NULL);

    return read_storage(search, "/run/containers/storage", file, on_bundle_string);
}

/* The owner's place for a program's data, or NULL. */
static char *find_user_data(const struct container_search *search, const char *program)
{
    g_autofree char *pattern =
        g_strdup_printf("^[^:]*:[^:]*:%u:[^:]*:[^:]*:([^:]+):", search->key->owner);
    g_autofree char *home = find_line(search, "/etc/passwd", pattern);

    return home ? g_strconcat(home, "/.local/share/", program, NULL) : NULL;
}

/* An entry's ID comes before its names. */
static void on_podman_string(const char *path, const char *value, void *data)
{
    struct container_search *search = data;

    if (g_str_equal(path, "/#/id"))
        search->is_own_entry = g_str_equal(value, search->key->id);
    else if (search->is_own_entry && g_str_equal(path, "/#/names/#"))
        set_name(search->names.name, value);
}

static bool read_podman(struct container_search *search)
{
    uid_t owner = search->key->owner;
    g_autofree char *chosen = owner ? find_user_data(search, "containers/storage")
                                    : find_line(search, "/etc/containers/storage.conf",
                                                "^\\s*graphroot\\s*=\\s*\"([^\"]+)\"");
    g_autofree char *transient = owner ? g_strdup_printf("/run/user/%u/containers", owner)
                                       : g_strdup("/run/containers/storage");
    const char *root = chosen || owner ? chosen : "/var/lib/containers/storage";

    /* The volatile list has those that were run with --rm. */
    return read_storage(search, root, "containers.json", on_podman_string) ||
           read_storage(search, root, "volatile-containers.json", on_podman_string) ||
           read_storage(search, transient, "volatile-containers.json", on_podman_string);
}

static void on_docker_string(const char *path, const char *value, void *data)
{
    struct container_search *search = data;

    if (g_str_has_prefix(path, "/Config/Labels/"))
        take_label(search, path + strlen("/Config/Labels/"), value);
    else if (g_str_equal(path, "/Name") && !*search->key->pod_uid)
        set_name(search->names.name, value + (*value == '/'));
}

static bool read_docker(struct container_search *search)
{
    g_autofree char *chosen = search->key->owner ? find_user_data(search, "docker")
                                                 : find_line(search, "/etc/docker/daemon.json",
                                                             "\"data-root\"\\s*:\\s*\"([^\"]+)\"");
    const char *roots[] = {chosen, "/var/lib/docker", "/var/snap/docker/common/var-lib-docker"};

    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++)
        if (roots[i] &&
            read_json(search,
                      g_strdup_printf("%s/containers/%s/config.v2.json", roots[i], search->key->id),
                      on_docker_string))
            return true;
    return false;
}

/* NAMESPACE_POD_UID */
static bool take_pod_log(struct container_search *search, char **parts, size_t length)
{
    if (!g_str_equal(parts[2], search->key->pod_uid))
        return false;
    set_name(search->names.pod_namespace, parts[0]);
    set_name(search->names.pod, parts[1]);
    return true;
}

/* POD_NAMESPACE_CONTAINER-ID.log, with the ID cut where the name would be too long. */
static bool take_container_log(struct container_search *search, char **parts, size_t length)
{
    char *dash = strrchr(parts[2], '-');
    size_t id_length = dash ? strspn(dash + 1, HEX_CHARS) : 0;
    size_t shortest = length == NAME_MAX ? MIN_CUT_ID_LENGTH : strlen(search->key->id);

    if (!dash || id_length < shortest || strncmp(dash + 1, search->key->id, id_length) != 0)
        return false;
    *dash = '\0';
    set_name(search->names.pod, parts[0]);
    set_name(search->names.pod_namespace, parts[1]);
    set_name(search->names.name, parts[2]);
    return true;
}

/* The kubelet's logs have the names under any runtime, and outlast the container. */
static void read_logs(struct container_search *search, const char *path,
                      bool (*take)(struct container_search *search, char **parts, size_t length))
{
    int fd = open_in_root(search, path, O_RDONLY | O_DIRECTORY);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;

    for (int i = 0; directory && i < MAX_LOG_ENTRIES && (entry = readdir(directory)); i++) {
        g_auto(GStrv) parts = g_strsplit(entry->d_name, "_", 3);

        if (g_strv_length(parts) == 3 && take(search, parts, strlen(entry->d_name)))
            break;
    }
    if (directory)
        closedir(directory);
}

static void read_pod(struct container_search *search)
{
    struct container_names *names = &search->names;

    if (*search->key->id && !read_containerd(search) && !read_crio(search) && !read_docker(search))
        read_logs(search, "/var/log/containers", take_container_log);
    if (!*names->pod || !*names->pod_namespace)
        read_logs(search, "/var/log/pods", take_pod_log);

    bool is_static = strlen(search->key->pod_uid) == STATIC_UID_LENGTH;
    g_autofree char *host = is_static ? find_line(search, "/etc/hostname", "^([\\w.-]+)") : NULL;
    g_autofree char *workload =
        is_static ? workload_of_static_pod(names->pod, host ?: "") : workload_of_pod(names->pod);

    set_name(names->workload, workload);
}

bool container_state_read(int root_fd, const struct container_key *key,
                          struct container_names *names)
{
    struct container_search search = {root_fd, key};

    if (*key->pod_uid)
        read_pod(&search);
    else if (key->is_podman)
        read_podman(&search);
    else if (!read_docker(&search))
        read_containerd(&search);
    if (*search.project && *search.service) {
        g_autofree char *workload = g_strconcat(search.project, "-", search.service, NULL);

        set_name(search.names.workload, workload);
    }
    *names = search.names;
    return (*names->name || !*key->id) && (*names->pod || !*key->pod_uid);
}
