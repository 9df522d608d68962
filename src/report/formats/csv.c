/* One table, for spreadsheets. The heading's values are rows of it too, so that sorting the table loses nothing. */
#include "report/formats/format.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* without it, Excel takes UTF-8 for a local code page */
#define COLUMNS                                                                                                        \
    "type,path,status,source_size,destination_size,source_checksum,destination_checksum,source_rows,"                  \
    "destination_rows,source_path,note"

/* A semicolon is quoted too, since it divides the cells in many locales. */
static void put_cell(FILE *out, const char *text)
{
    (void)fputc(',', out);
    if (!text || !strpbrk(text, ",;\"")) {
        (void)fputs(text ?: "", out);
        return;
    }
    (void)fputc('"', out);
    for (; *text; text++) {
        if (*text == '"')
            (void)fputc('"', out);
        (void)fputc(*text, out);
    }
    (void)fputc('"', out);
}

/* A spreadsheet would run a cell that starts like a formula. */
static void put_text(FILE *out, const char *text)
{
    g_autofree char *printable = text ? drv_text_printable(text) : NULL;
    const char *start = printable ? printable + strspn(printable, " ") : "";
    g_autofree char *guarded = *start && strchr("=+-@", *start) ? g_strconcat("'", printable, NULL) : NULL;

    put_cell(out, guarded ?: printable);
}

/* After "./", no name is taken for a formula, a number or a date. */
static void put_path(FILE *out, DrvRowKind kind, const char *path)
{
    gboolean is_plain = path && (*path == '/' || (kind == DRV_ROW_TABLE && g_ascii_isalpha(*path)));
    g_autofree char *anchored = path ? g_strconcat(is_plain ? "" : "./", path, NULL) : NULL;
    g_autofree char *line = path ? drv_text_line(anchored) : NULL;

    put_cell(out, line);
}

static void put_number(FILE *out, gboolean is_known, guint64 number)
{
    (void)fputc(',', out);
    if (is_known)
        (void)fprintf(out, "%" G_GUINT64_FORMAT, number);
}

static void put_fact(const char *name, const char *value, gpointer out)
{
    (void)fputs("fact", out);
    put_text(out, name);
    (void)fputs(",,,,,,,,", out);
    put_text(out, value);
    (void)fputs("\r\n", out);
}

static void begin(DrvReportWriter *self)
{
    (void)fputs(BYTE_ORDER_MARK COLUMNS "\r\n", self->out);
    drv_heading_each(self->heading, put_fact, self->out);
}

static void add(DrvReportWriter *self, const DrvReportRow *row)
{
    g_autofree char *source = drv_row_side_checksum(&row->source);
    g_autofree char *destination = drv_row_side_checksum(&row->destination);
    FILE *out = self->out;

    (void)fputs(drv_row_kind_names[row->kind], out);
    put_path(out, row->kind, row->path);
    put_cell(out, drv_row_status_names[row->status]);
    put_number(out, row->source.has_size, row->source.size);
    put_number(out, row->destination.has_size, row->destination.size);
    put_text(out, source);
    put_text(out, destination);
    put_number(out, row->source.has_rows, row->source.rows);
    put_number(out, row->destination.has_rows, row->destination.rows);
    put_path(out, row->kind, row->source_path);
    put_text(out, row->note);
    (void)fputs("\r\n", out);
}

static void end(DrvReportWriter *self)
{
    g_autofree char *count = g_strdup_printf("%" G_GUINT64_FORMAT, self->rows);

    put_fact("rows", count, self->out);
}

const DrvReportFormat drv_report_csv = {".csv", "\nfact,outcome,,,,,,,,,", begin, add, end};
