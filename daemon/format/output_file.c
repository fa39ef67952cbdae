/* Writes a result to a temporary file beside its target, and renames it into place. */
#include "format/output_file.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct profile_output {
    const struct format *format;
    const struct profile *profile;
    const struct selection *selection;
};

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

static int cannot_write(const char *path, struct error *error)
{
    return error_set(error, error_from_errno(), "cannot write %s: %s", path, g_strerror(errno));
}

static int write_stream(FILE *out, const char *path, output_writer *writer, void *context,
                        struct error *error)
{
    if (!out)
        return cannot_write(path, error);
    int result = writer(out, context, error);
    return result == 0 && (fflush(out) != 0 || ferror(out)) ? cannot_write(path, error) : result;
}

int output_file_write(const char *path, output_writer *writer, void *context, struct error *error)
{
    struct stat old;

    if (is_standard_output(path))
        return write_stream(stdout, "the output", writer, context, error);
    bool exists = stat(path, &old) == 0;
    if (exists && (!S_ISREG(old.st_mode) || g_str_has_prefix(path, "/dev/"))) {
        g_autoptr(FILE) device = fopen(path, "we");
        return write_stream(device, path, writer, context, error);
    }

    g_autofree char *target = (exists ? realpath(path, NULL) : NULL) ?: g_strdup(path);
    g_autofree char *temporary = g_strconcat(target, ".XXXXXX", NULL);
    int fd =
        g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, exists ? (int)(old.st_mode & 0777) : 0666);
    if (fd < 0)
        return cannot_write(path, error);
    g_autoptr(FILE) out = fdopen(fd, "w");
    int result = write_stream(out, path, writer, context, error);
    if (result == 0 && rename(temporary, target) != 0)
        result = cannot_write(path, error);
    if (result)
        unlink(temporary);
    return result;
}

static int write_profile(FILE *out, void *context, struct error *error)
{
    const struct profile_output *output = context;

    return format_write(output->format, output->profile, output->selection, out, error);
}

int output_file_write_profile(const char *path, const struct format *format,
                              const struct profile *profile, const struct selection *selection,
                              struct error *error)
{
    struct profile_output output = {format, profile, selection};

    if (format->is_binary && is_standard_output(path) && isatty(STDOUT_FILENO))
        return error_set(error, -EINVAL, "%s is binary; name a file with -o", format->name);
    return output_file_write(path, write_profile, &output, error);
}
