#include "jindo/manifest.h"

#include "base/lines.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/execute/content.h"

#define SPOOL_MEMORY (512 * DRV_KIB)

void drv_manifest_line_clear(DrvManifestLine *self)
{
    g_free(self->directory);
    g_free((char *)self->file.path);
    g_free((char *)self->file.output);
    *self = (DrvManifestLine){0};
}

static gboolean is_inside(const char *path)
{
    return path && *path && drv_path_is_relative(path);
}

gboolean drv_manifest_line_parse(DrvManifestLine *self, const char *text, GError **error)
{
    g_autoptr(json_t) json = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    const char *path = NULL, *name = NULL, *directory = NULL;
    json_int_t size = -1;

    if (!json ||
        json_unpack(json, "{ss ss ss sI}", "path", &path, "baseName", &name, "srcDir", &directory, "size", &size) !=
            0 ||
        size < 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is not a JSON object with path, baseName, srcDir and size");
    gsize length = strlen(directory) - g_str_has_suffix(directory, "/");
    const char *below =
        *directory && strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
    name += *name == '/'; /* as some builds of S3DistCp write it */
    if (!is_inside(below))
        return drv_fail(error, DRV_ERROR_MALFORMED, "its path does not lie under its srcDir");
    if (!is_inside(name))
        return drv_fail(error, DRV_ERROR_MALFORMED, "its baseName would lead out of the directory");
    *self = (DrvManifestLine){g_strdup(directory), {g_strdup(name), g_strdup(below), size}};
    return TRUE;
}

typedef struct {
    DrvManifestVisit visit;
    gpointer data;
} Reading;

static gboolean on_line(const char *text, gpointer data, GError **error)
{
    const Reading *reading = data;
    g_auto(DrvManifestLine) line = {0};

    if (drv_manifest_line_parse(&line, text, error) && reading->visit(&line, reading->data, error))
        return TRUE;
    if (drv_error_is(*error, DRV_ERROR_MALFORMED)) /* reading it again would not help */
        drv_error_recode(error, DRV_ERROR_FAILED);
    return FALSE;
}

static gboolean feed_lines(const guint8 *bytes, gsize length, gpointer lines, GError **error)
{
    return drv_lines_feed(lines, bytes, length, error);
}

gboolean drv_manifest_read(const DrvEntry *entry, DrvManifestVisit visit, gpointer data, GError **error)
{
    g_auto(DrvLines) lines = {.visit = on_line, .data = &(Reading){visit, data}};
    DrvContent content = {entry, drv_codec_by_suffix(entry->path, NULL), .emit = feed_lines, .data = &lines};

    return drv_content_read(&content, error) && drv_lines_finish(&lines, error);
}

struct DrvManifest {
    char *directory;
    DrvMutex mutex;
    DrvSpool *lines;
};

DrvManifest *drv_manifest_new(const char *directory)
{
    return DRV_NEW(DrvManifest, .directory = g_strdup(directory), .lines = drv_spool_new(SPOOL_MEMORY));
}

gboolean drv_manifest_add(DrvManifest *self, const DrvBulkFile *file, GError **error)
{
    const char *slash = g_str_has_suffix(self->directory, "/") ? "" : "/";
    g_autofree char *path = g_strconcat(self->directory, slash, file->output, NULL);
    g_autoptr(json_t) json = json_pack("{ss ss ss sI}", "path", path, "baseName", file->path, "srcDir", self->directory,
                                       "size", (json_int_t)file->size);
    g_autofree char *line = json ? json_dumps(json, JSON_COMPACT) : NULL;

    if (!line)
        return drv_fail(error, DRV_ERROR_FAILED, "a manifest cannot hold %s, which is not in UTF-8", path);
    DRV_GUARD(&self->mutex);
    return drv_spool_put(self->lines, file->path, strlen(file->path), &(GByteArray){(guint8 *)line, strlen(line)},
                         error);
}

guint64 drv_manifest_count(const DrvManifest *self)
{
    return drv_spool_count(self->lines);
}

static gboolean write_line(GBytes *line, gpointer encoder, GError **error)
{
    return drv_coder_write(encoder, g_bytes_get_data(line, NULL), g_bytes_get_size(line), error) &&
           drv_coder_write(encoder, "\n", 1, error);
}

gboolean drv_manifest_write(DrvManifest *self, DrvEmit emit, gpointer data, GError **error)
{
    g_autoptr(DrvCoder) encoder = drv_encoder_new(drv_codec_by_name("gzip"), 1, emit, data, error);

    return encoder && drv_spool_each(self->lines, write_line, encoder, error) && drv_coder_finish(encoder, error);
}

void drv_manifest_free(DrvManifest *self)
{
    drv_spool_free(self->lines);
    g_free(self->directory);
    g_free(self);
}
