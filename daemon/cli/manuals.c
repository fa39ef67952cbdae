/* Prints the man page, the bash completions and the sample config file. */
#include "cli/manuals.h"

#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "service/settings.h"

/* A command's options without those that an earlier group hides. */
static GPtrArray *options_of(const struct command *command)
{
    GPtrArray *options = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (const struct option_group *group = command->syntax.groups; group && group->options;
         group++) {
        for (const struct option_spec *option = group->options; option->name; option++) {
            if (g_hash_table_add(seen, (void *)option->name))
                g_ptr_array_add(options, (void *)option);
        }
    }
    return options;
}

static void print_roff(const char *before, const char *text, const char *after)
{
    g_autoptr(GString) escaped = g_string_new(text);

    g_string_replace(escaped, "\\", "\\e", 0);
    g_string_replace(escaped, "-", "\\-", 0);
    g_string_replace(escaped, "…", "...", 0);
    printf("%s\\&%s%s", before, escaped->str, after);
}

static void print_man_options(const struct command *command)
{
    g_autoptr(GPtrArray) options = options_of(command);
    bool letter_taken[UINT8_MAX + 1] = {[0] = true};

    for (guint i = 0; i < options->len; i++) {
        const struct option_spec *option = options->pdata[i];

        puts(".TP");
        if (!letter_taken[(uint8_t)option->letter])
            printf("\\fB\\-%c\\fR, ", option->letter);
        letter_taken[(uint8_t)option->letter] = true;
        print_roff("\\fB\\-\\-", option->name, "\\fR");
        if (option->placeholder)
            print_roff(*option->placeholder == '[' ? "\\fI" : " \\fI", option->placeholder, "\\fR");
        print_roff("\n", option->help, "\n");
        if (option->initial)
            print_roff("(default ", option->initial, ")\n");
    }
}

void manuals_print_man_page(void)
{
    puts(".TH PILOTLIGHT 1 \"\" \"pilotlight " PILOTLIGHT_VERSION "\"\n"
         ".SH NAME\npilotlight \\- always-on profiler of CPU time, waits and allocations\n"
         ".SH SYNOPSIS\n.B pilotlight\n.I COMMAND\n.RI [ OPTION ...]\n"
         ".SH DESCRIPTION\nData goes to standard output and messages to standard error. The exit\n"
         "status is 0 for success, 1 for a failure and 2 for a usage error.\n"
         ".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++) {
        if (!(*command)->summary)
            continue;
        print_roff(".SS ", (*command)->name, "");
        print_roff(" ", (*command)->syntax.operands ?: "", "\n");
        print_roff("", (*command)->summary, ".\n");
        if (*command == &doctor_command)
            puts("It takes the daemon's options.");
        else
            print_man_options(*command);
    }
    puts(".SH FILES\n.TP\n.I " SETTINGS_DEFAULT_CONFIG "\n"
         "One \\fIkey\\fR = \\fIvalue\\fR a line. Each of the daemon's options is a key.");
}

void manuals_print_bash_completion(void)
{
    g_autoptr(GString) names = g_string_new(NULL);

    puts("_pilotlight() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
         "    case ${COMP_WORDS[1]} in");
    for (const struct command *const *command = commands; *command; command++) {
        g_autoptr(GPtrArray) options = options_of(*command);

        if (!(*command)->summary)
            continue;
        g_string_append_printf(names, " %s", (*command)->name);
        printf("    %s) choices='--help", (*command)->name);
        for (guint i = 0; i < options->len; i++)
            printf(" --%s", ((const struct option_spec *)options->pdata[i])->name);
        puts("' ;;");
    }
    printf("    esac\n    [[ $word == -* ]] || choices=\n"
           "    ((COMP_CWORD > 1)) || choices='%s'\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\n"
           "complete -o default -F _pilotlight pilotlight\n",
           names->str + 1);
}

void manuals_print_config_file(void)
{
    puts("# pilotlight's settings. Each key is a flag of `pilotlight daemon`, and a flag wins.\n"
         "# `systemctl reload pilotlight` applies a change.");
    for (const struct option_group *group = settings_groups; group->options; group++) {
        for (const struct option_spec *option = group->options; option->name; option++) {
            if (strcmp(option->name, "config"))
                printf("\n# %s.\n#%s = %s\n", option->help, option->name,
                       option->initial ?: option->placeholder ?: "no");
        }
    }
}
