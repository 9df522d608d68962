#include "report/report_file.h"

#include "base/error.h"
#include "base/file.h"
#include "state/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_SIZE 1024 /* holds a report's format and its outcome */

static const DrvReportFormat *format_of(const char *name)
{
    static const DrvReportFormat *const formats[] = {&drv_report_jsonl, &drv_report_csv, &drv_report_html};

    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(strrchr(name, '.') ?: "", formats[i]->extension) == 0)
            return formats[i];
    }
    return NULL;
}

gboolean drv_report_file_check_name(const char *name, GError **error)
{
    if (strstr(name, "://"))
        return drv_fail(error, DRV_ERROR_USAGE, "--report takes a path on local disk, not a URL");
    if (!format_of(name))
        return drv_fail(error, DRV_ERROR_USAGE, "--report takes a name that ends in .jsonl, .csv or .html");
    return TRUE;
}

/* "" if there is no file, or it cannot be read. */
static char *read_start(const char *path)
{
    g_auto(DrvFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    char *start = g_malloc0(START_SIZE + 1);

    if (fd >= 0)
        drv_fd_read_at(fd, start, START_SIZE, 0);
    return start;
}

static gboolean expect_replaceable(const char *path, GError **error)
{
    struct stat found;

    if (stat(path, &found) != 0)
        return TRUE; /* creating it will tell why, if that matters */
    g_autofree char *start = S_ISREG(found.st_mode) ? read_start(path) : NULL;
    if (start && (found.st_size == 0 || strstr(start, DRV_REPORT_FORMAT)))
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "cannot write the report %s: something else has that name", path);
    return drv_hint(error, "choose another name, or remove it");
}

DrvReportFile *drv_report_file_new(const char *name, GError **error)
{
    g_autofree char *linked = realpath(name, NULL);

    if (!expect_replaceable(name, error))
        return NULL;
    return DRV_NEW(DrvReportFile, .path = linked ? g_steal_pointer(&linked) : g_canonicalize_filename(name, NULL),
                   .format = format_of(name));
}

static void discard(DrvReportFile *self)
{
    if (self->writer.out) {
        self->format->end(&self->writer);
        (void)fclose(g_steal_pointer(&self->writer.out));
    }
    if (self->temporary)
        unlink(self->temporary);
    g_clear_pointer(&self->temporary, g_free);
}

void drv_report_file_free(DrvReportFile *self)
{
    discard(self);
    g_free(self->path);
    g_free(self);
}

static gboolean fail(DrvReportFile *self, GError **error)
{
    drv_error_set_errno(error, errno, "cannot write the report %s", self->path);
    discard(self);
    return FALSE;
}

/* Only its owner may read it, since it names files. A copy of its directory passes over the temporary name. */
gboolean drv_report_file_begin(DrvReportFile *self, json_t *heading, const DrvRateSamples *rate, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(self->path);
    g_autofree char *id = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    g_autofree char *name = drv_temp_name(DRV_TEMP_PLAIN, id, 0);

    self->temporary = g_build_filename(directory, name, NULL);
    int fd = open(self->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    self->writer = (DrvReportWriter){fd >= 0 ? fdopen(fd, "w") : NULL, heading, .rate = rate};
    if (!self->writer.out) {
        drv_fd_close(fd);
        return fail(self, error);
    }
    self->format->begin(&self->writer);
    return TRUE;
}

void drv_report_file_add(DrvReportFile *self, const DrvReportRow *row)
{
    self->writer.rows++;
    self->format->add(&self->writer, row);
}

/* It may be the only proof of a source that is gone. One whose outcome cannot be found is kept too. */
static gboolean keep_previous(const DrvReportFile *self)
{
    g_autofree char *start = read_start(self->path), *previous = g_strconcat(self->path, ".previous", NULL);
    const char *mark = strstr(start, self->format->before_outcome);

    if (!*start || (mark && !g_str_has_prefix(mark + strlen(self->format->before_outcome), "done")))
        return TRUE;
    return rename(self->path, previous) == 0;
}

gboolean drv_report_file_publish(DrvReportFile *self, GError **error)
{
    self->format->end(&self->writer);
    FILE *out = g_steal_pointer(&self->writer.out);
    gboolean is_written = fflush(out) == 0 && !ferror(out) && fsync(fileno(out)) == 0;

    if (fclose(out) != 0 || !is_written)
        return fail(self, error);
    if (!keep_previous(self) || rename(self->temporary, self->path) != 0)
        return fail(self, error);
    g_clear_pointer(&self->temporary, g_free);
    g_autofree char *directory = g_path_get_dirname(self->path);
    g_auto(DrvFd) fd = open(directory, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd); /* not every file system can */
    return TRUE;
}
