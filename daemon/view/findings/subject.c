/* Reads the parameters that name processes, and writes them as flags. */
#include "view/findings/subject.h"

#include <string.h>

#include "base/clock.h"

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@"

static const char *const of_processes[] = {"pid",       "process",  "comm",      "exe",
                                           "cgroup",    "unit",     "container", "pod",
                                           "namespace", "workload", "service",   NULL};
static const char *const of_others[] = {"host", "thread", "tid", NULL};

bool subject_names_processes(const struct selection *selection)
{
    for (const char *const *name = of_processes; *name; name++)
        if (selection_has(selection, *name))
            return true;
    return false;
}

struct selection *subject_whole_host(const struct selection *selection)
{
    struct selection *host = selection_new(selection->now_ns);

    host->from_ns = selection->from_ns;
    host->to_ns = selection->to_ns;
    host->skip_comm = selection->skip_comm;
    for (guint i = 0; i < selection->hosts->len; i++)
        selection_set(host, "host", selection->hosts->pdata[i], NULL);
    return host;
}

const char *subject_name(const struct stored_process *process)
{
    return strchr(process->about.name, ':') ? stored_process_title(process) : process->about.name;
}

char *subject_process_text(const char *name, uint32_t pid)
{
    return pid ? g_strdup_printf("%s (PID %u)", name, pid) : g_strdup(name);
}

void subject_append_flag(GString *command, const char *name, const char *value)
{
    g_autofree char *quoted =
        *value && !value[strspn(value, PLAIN_CHARACTERS)] ? g_strdup(value) : g_shell_quote(value);

    g_string_append_printf(command, " --%s %s", name, quoted);
}

static void append_time(GString *command, const char *name, int64_t time_ns)
{
    g_string_append_printf(command, " --%s %" G_GINT64_FORMAT, name, time_ns / NS_PER_SECOND);
    if (time_ns % NS_PER_SECOND >= NS_PER_MS)
        g_string_append_printf(command, ".%03d", (int)(time_ns % NS_PER_SECOND / NS_PER_MS));
}

char *subject_command(const struct selection *selection, const struct finding *finding)
{
    const struct finding_link *link = &finding->link;
    GString *command = g_string_new(SUBJECT_COMMAND " ");

    g_string_append(command, link->query);
    for (guint i = 0; i < selection->given->len; i += 2) {
        const char *name = selection->given->pdata[i];

        if (g_strv_contains(of_others, name) ||
            (g_strv_contains(of_processes, name) && !link->is_of_host))
            subject_append_flag(command, name, selection->given->pdata[i + 1]);
    }
    if (finding->process && !link->is_of_host && !subject_names_processes(selection))
        subject_append_flag(command, "comm", finding->process->about.name);
    if (link->parameter)
        subject_append_flag(command, link->parameter, link->value);
    append_time(command, "from", (finding->range ?: selection)->from_ns);
    append_time(command, "to", selection->to_ns);
    return g_string_free(g_string_append(command, " --format text"), false);
}
