#include "report/formats/reader.h"

#include "base/error.h"
#include "base/path.h"
#include "report/formats/format.h"

#define MAX_TITLE_LINES 20 /* above a table's header */
#define MAX_RECORD (1 << 20)
#define MAX_FACTS 10000

/* Of a row, in either format. */
enum { TYPE, PATH, STATUS, SIZE, CHECKSUM, NOTE, FIELDS };
static const char *const field_names[FIELDS] = {"type", "path", "status", "destination_size", "destination_checksum",
                                                "note"};

struct DrvReportReader {
    DrvReadRowVisit visit;
    gpointer data;
    enum { UNKNOWN, JSONL, CSV } format;
    json_t *facts; /* of texts */
    guint64 rows;
    gboolean has_foreign_path; /* as the Hive commands give them */

    guint title_lines;
    char delimiter;
    guint columns[FIELDS];
    GString *record; /* its lines so far, while a quoted cell is open */
};

DrvReportReader *drv_report_reader_new(DrvReadRowVisit visit, gpointer data)
{
    return DRV_NEW(DrvReportReader, visit, data, .facts = json_object(), .record = g_string_new(NULL));
}

void drv_report_reader_free(DrvReportReader *self)
{
    json_decref(self->facts);
    g_string_free(self->record, TRUE);
    g_free(self);
}

const char *drv_report_reader_fact(const DrvReportReader *self, const char *name)
{
    return drv_json_get_text(self->facts, name);
}

static int index_of(const char *const *names, const char *text)
{
    for (int i = 0; text && names[i]; i++) {
        if (g_ascii_strcasecmp(names[i], text) == 0)
            return i;
    }
    return -1;
}

/* A spreadsheet may add zeros after a point, or group the digits in threes. */
static gboolean parse_number(const char *text, guint64 *number, GError **error)
{
    g_autofree char *whole = NULL;
    g_autoptr(GString) digits = g_string_new(NULL);

    if (!text[strspn(text, "0123456789")])
        whole = g_strdup(text);
    else
        whole =
            drv_text_capture("^(\\d+|[1-9]\\d{0,2}(?:(?:[,.' ]|\xc2\xa0|\xe2\x80\xaf)\\d{3})+)(?:[.,]00?)?\\z", text);
    for (const char *c = whole; c && *c; c++) {
        if (g_ascii_isdigit(*c))
            g_string_append_c(digits, *c);
    }
    if (g_ascii_string_to_unsigned(digits->str, 10, 0, G_MAXINT64, number, NULL))
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "\"%.40s\" is not a whole number", text);
    return drv_hint(error, "a spreadsheet may have rounded it; use the report as drover wrote it");
}

static gboolean parse_side(const char *const *fields, DrvRowSide *side, GError **error)
{
    const char *checksum = fields[CHECKSUM] ?: "";
    guint64 crc = 0;

    side->has_size = fields[SIZE] && *fields[SIZE];
    if (side->has_size && !parse_number(fields[SIZE], &side->size, error))
        return FALSE;
    if (!*checksum || g_ascii_strncasecmp(checksum, "sha256:", 7) == 0)
        return TRUE;
    if (strlen(checksum) != 15 || g_ascii_strncasecmp(checksum, "crc32c:", 7) != 0 ||
        !g_ascii_string_to_unsigned(checksum + 7, 16, 0, G_MAXUINT32, &crc, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%.40s\" is not a checksum such as crc32c:00c0ffee", checksum);
    side->has_crc = true;
    side->crc = crc;
    return TRUE;
}

static gboolean take_row(DrvReportReader *self, const char *const *fields, GError **error)
{
    int kind = index_of(drv_row_kind_names, fields[TYPE]), status = index_of(drv_row_status_names, fields[STATUS]);
    DrvReportRow row = {.path = fields[PATH]};

    if (kind < 0 || status < 0)
        return drv_fail(error, DRV_ERROR_USAGE, "no row has the %s \"%.40s\"", kind < 0 ? "type" : "status",
                        fields[kind < 0 ? TYPE : STATUS] ?: "");
    self->rows++;
    row.kind = kind;
    row.status = status;
    if (row.kind != DRV_ROW_FILE && row.kind != DRV_ROW_DIRECTORY)
        return TRUE;
    if (!row.path || !*row.path)
        return drv_fail(error, DRV_ERROR_USAGE, "a row has no path");
    if (!drv_path_is_relative(row.path)) {
        self->has_foreign_path = TRUE;
        return TRUE;
    }
    return parse_side(fields, &row.destination, error) && self->visit(&row, self->data, error);
}

/* The version is checked at once, since a later one's rows may mean other things. */
static gboolean take_fact(DrvReportReader *self, const char *name, const char *value, GError **error)
{
    guint64 version = 0;

    if (json_object_size(self->facts) >= MAX_FACTS)
        return drv_fail(error, DRV_ERROR_USAGE, "its heading has more than %d values", MAX_FACTS);
    if (g_str_equal(name, "format") && drv_report_reader_fact(self, name))
        return drv_fail(error, DRV_ERROR_USAGE, "a second report starts here");
    json_object_set_new(self->facts, name, drv_json_text(value));
    if (!g_str_equal(name, "version"))
        return TRUE;
    if (!parse_number(value, &version, error))
        return FALSE;
    return version <= DRV_REPORT_VERSION ||
           drv_fail(error, DRV_ERROR_USAGE, "it was written by a later release of drover");
}

/* Of a string or a number; NULL for anything else. */
static char *text_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    if (json_is_number(value))
        return json_dumps(value, JSON_ENCODE_ANY);
    return g_strdup(json_string_value(value));
}

static gboolean take_json_heading(DrvReportReader *self, json_t *object, GError **error)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        g_autofree char *value = text_at(object, json_object_iter_key(at));
        if (value && !take_fact(self, json_object_iter_key(at), value, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean take_json(DrvReportReader *self, const char *line, GError **error)
{
    json_error_t problem;
    g_autoptr(json_t) object = json_loads(line, JSON_REJECT_DUPLICATES, &problem);
    g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(g_free);

    if (!json_is_object(object))
        return drv_fail(error, DRV_ERROR_USAGE, "it is not a JSON object; a .jsonl report has one on each line");
    if (json_object_get(object, "format"))
        return take_json_heading(self, object, error);
    if (g_strcmp0(drv_json_get_text(object, "type"), "end") == 0) {
        g_autofree char *count = text_at(object, "rows");
        return take_fact(self, "rows", count ?: "", error);
    }
    for (int i = 0; i < FIELDS; i++) {
        gboolean is_encoded = i == PATH && drv_json_get_text(object, "path_encoded");
        g_ptr_array_add(fields,
                        is_encoded ? drv_json_get_name(object, "path_encoded") : text_at(object, field_names[i]));
    }
    return take_row(self, (const char *const *)fields->pdata, error);
}

/* NULL if a quoted cell is still open at the end. Spaces around a cell do not count. */
static GPtrArray *split_cells(const char *record, char delimiter)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);

    for (const char *c = record;; c++) {
        g_autoptr(GString) cell = g_string_new(NULL);
        c += strspn(c, " ");
        gboolean is_quoted = *c == '"';
        for (c += is_quoted; *c && (is_quoted || *c != delimiter); c++) {
            if (is_quoted && *c == '"' && c[1] != '"') {
                is_quoted = FALSE;
                continue;
            }
            c += is_quoted && *c == '"';
            g_string_append_c(cell, *c);
        }
        if (is_quoted)
            return NULL;
        g_ptr_array_add(cells, g_strdup(g_strstrip(cell->str)));
        if (!*c)
            return g_steal_pointer(&cells);
    }
}

static gboolean find_columns(DrvReportReader *self, const GPtrArray *cells)
{
    for (int field = 0; field < FIELDS; field++) {
        self->columns[field] = G_MAXUINT;
        for (guint i = 0; i < cells->len && self->columns[field] == G_MAXUINT; i++) {
            if (g_ascii_strcasecmp(g_strdelimit(cells->pdata[i], " -", '_'), field_names[field]) == 0)
                self->columns[field] = i;
        }
        if (self->columns[field] == G_MAXUINT)
            return FALSE;
    }
    return TRUE;
}

static gboolean refuse_format(GError **error)
{
    drv_error_set(error, DRV_ERROR_USAGE, "it is not a .jsonl or .csv report of drover's");
    return drv_hint(error, "a .csv report needs its header, with the columns type, path, status, destination_size, "
                           "destination_checksum and note");
}

static gboolean find_header(DrvReportReader *self, const char *line, GError **error)
{
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        g_autoptr(GPtrArray) cells = split_cells(line, *delimiter);
        if (cells && find_columns(self, cells)) {
            self->format = CSV;
            self->delimiter = *delimiter;
            return TRUE;
        }
    }
    if (g_ascii_strncasecmp(line, "<!DOCTYPE html", 14) == 0) {
        drv_error_set(error, DRV_ERROR_USAGE, "an .html report does not list each file");
        return drv_hint(error, "use a .jsonl or .csv report; one run can write several");
    }
    return ++self->title_lines <= MAX_TITLE_LINES || refuse_format(error);
}

static gboolean take_cells(DrvReportReader *self, const GPtrArray *cells, GError **error)
{
    const char *fields[FIELDS];

    for (int i = 0; i < FIELDS; i++)
        fields[i] = self->columns[i] < cells->len ? cells->pdata[self->columns[i]] : "";
    if (!*fields[STATUS] && g_ascii_strcasecmp(fields[TYPE], "fact") != 0)
        return TRUE; /* an empty row, a sum or a remark; one of ours that lost its status is missed by the count */
    if (g_ascii_strcasecmp(fields[TYPE], "type") == 0)
        return TRUE;
    if (!g_utf8_validate(fields[PATH], -1, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "a path is not in UTF-8; save the file as UTF-8");
    if (g_ascii_strcasecmp(fields[TYPE], "fact") == 0)
        return take_fact(self, fields[PATH], fields[NOTE], error);
    g_autofree char *path = drv_text_of_line(fields[PATH]);
    fields[PATH] = path + (g_str_has_prefix(path, "./") ? 2 : 0);
    return take_row(self, fields, error);
}

static gboolean take_csv(DrvReportReader *self, const char *line, GError **error)
{
    gboolean may_end = self->record->len == 0 || strchr(line, '"');

    g_string_append(self->record, self->record->len ? "\n" : "");
    g_string_append(self->record, line);
    if (self->record->len > MAX_RECORD)
        return drv_fail(error, DRV_ERROR_USAGE, "a row is longer than 1 MiB, or a quote above is not closed");
    g_autoptr(GPtrArray) cells = may_end ? split_cells(self->record->str, self->delimiter) : NULL;
    if (!cells)
        return TRUE;
    g_string_truncate(self->record, 0);
    return take_cells(self, cells, error);
}

gboolean drv_report_reader_take(const char *line, gpointer reader, GError **error)
{
    DrvReportReader *self = reader;

    if (self->format == UNKNOWN && *line == '{')
        self->format = JSONL;
    if (self->format == UNKNOWN)
        return find_header(self, line, error);
    return self->format == JSONL ? take_json(self, line, error) : take_csv(self, line, error);
}

static gboolean expect_complete(const DrvReportReader *self, GError **error)
{
    const char *stated = drv_report_reader_fact(self, "rows");
    guint64 rows = 0;

    if (!stated || self->record->len > 0)
        return drv_fail(error, DRV_ERROR_USAGE, "its end is missing");
    if (!parse_number(stated, &rows, error))
        return FALSE;
    if (rows == self->rows)
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "it was written with %" G_GUINT64_FORMAT " rows, and has %" G_GUINT64_FORMAT,
                  rows, self->rows);
    return drv_hint(error, "use the report as drover wrote it; a spreadsheet drops what follows its 1,048,576th row");
}

gboolean drv_report_reader_finish(DrvReportReader *self, GError **error)
{
    const char *outcome = drv_report_reader_fact(self, "outcome"), *command = drv_report_reader_fact(self, "command");

    if (g_strcmp0(drv_report_reader_fact(self, "format"), DRV_REPORT_FORMAT) != 0 || !outcome || !command ||
        !drv_report_reader_fact(self, "version"))
        return self->format == CSV
                   ? drv_fail(error, DRV_ERROR_USAGE,
                              "it lacks one of the facts format, version, outcome and command, or that was changed")
                   : refuse_format(error);
    if (!expect_complete(self, error))
        return FALSE;
    if (g_ascii_strcasecmp(outcome, "done") != 0) {
        drv_error_set(error, DRV_ERROR_USAGE, "it proves nothing, since the outcome of its job is \"%.40s\"", outcome);
        return drv_hint(
            error, "use the report of a run that succeeded; one that a later run replaced is kept as NAME.previous");
    }
    if (g_str_has_prefix(command, "hive ") || g_str_has_prefix(command, "hbase ") || g_str_equal(command, "assess"))
        return drv_fail(error, DRV_ERROR_USAGE, "a report of %.40s does not describe a tree of files", command);
    return !self->has_foreign_path ||
           drv_fail(error, DRV_ERROR_USAGE, "it has a path that leads out of the destination");
}
