/* Which processes a selection is about, and the command that shows more of them. */
#pragma once

#include "view/findings/finding.h"

/* False if it takes all processes of its hosts. */
bool subject_names_processes(const struct selection *selection);

/* A finished selection of all processes in the same range, on the same hosts. */
struct selection *subject_whole_host(const struct selection *selection);

/* Its name, or its title where the name is only the start of that, as "gunicorn: worke" is. */
const char *subject_name(const struct stored_process *process);

/* "NAME (PID 7)", or the name alone for what stands for many processes. For g_free(). */
char *subject_process_text(const char *name, uint32_t pid);

#define SUBJECT_COMMAND "pilotlight query"

/* SUBJECT_COMMAND, with the view, the processes and the range, quoted for a shell. For g_free(). */
char *subject_command(const struct selection *selection, const struct finding *finding);

/* Appends " --NAME VALUE". */
void subject_append_flag(GString *command, const char *name, const char *value);
