/* A heading, an object a row, and a last line that counts the rows. */
#include "report/formats/format.h"

static void print(DrvReportWriter *self, const json_t *object)
{
    g_autofree char *line = json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));

    (void)fprintf(self->out, "%s\n", line);
}

static void begin(DrvReportWriter *self)
{
    print(self, self->heading);
}

static void set_path(json_t *object, const char *key, const char *encoded_key, const char *path)
{
    if (!path)
        return;
    json_object_set_new(object, key, drv_json_text(path));
    if (!g_utf8_validate(path, -1, NULL))
        json_object_set_new(object, encoded_key, drv_json_name(path));
}

static void set_side(json_t *object, const char *const keys[3], const DrvRowSide *side)
{
    g_autofree char *checksum = drv_row_side_checksum(side);

    if (side->has_size)
        json_object_set_new(object, keys[0], json_integer((json_int_t)side->size));
    if (checksum)
        json_object_set_new(object, keys[1], drv_json_text(checksum));
    if (side->has_rows)
        json_object_set_new(object, keys[2], json_integer((json_int_t)side->rows));
}

static void add(DrvReportWriter *self, const DrvReportRow *row)
{
    static const char *const source[] = {"source_size", "source_checksum", "source_rows"};
    static const char *const destination[] = {"destination_size", "destination_checksum", "destination_rows"};
    g_autoptr(json_t) object =
        json_pack("{s:s, s:s}", "type", drv_row_kind_names[row->kind], "status", drv_row_status_names[row->status]);

    set_path(object, "path", "path_encoded", row->path);
    set_path(object, "source_path", "source_path_encoded", row->source_path);
    set_side(object, source, &row->source);
    set_side(object, destination, &row->destination);
    if (row->note)
        json_object_set_new(object, "note", drv_json_text(row->note));
    print(self, object);
}

static void end(DrvReportWriter *self)
{
    g_autoptr(json_t) object = json_pack("{s:s, s:I}", "type", "end", "rows", (json_int_t)self->rows);

    print(self, object);
}

const DrvReportFormat drv_report_jsonl = {".jsonl", "\"outcome\":\"", begin, add, end};
