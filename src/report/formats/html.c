/* One page for people, with no script and nothing to fetch: the totals, the exceptions and a chart of the rate. */
#include "report/formats/format.h"

#include "base/context.h"
#include "base/units.h"

#define MAX_SHOWN 1000 /* rows of each list */
#define CHART_WIDTH 720
#define CHART_HEIGHT 160

#define STYLE                                                                                                          \
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2128;background:#fff;max-width:70em;margin:2em auto;"           \
    "padding:0 1em}h1{font-size:1.5em}h2{font-size:1.1em;margin-top:1.8em}"                                            \
    ".outcome{padding:.7em 1em;border-left:6px solid #b42318;background:#fef3f2}"                                      \
    ".outcome.done{border-color:#1a7f37;background:#effaf1}"                                                           \
    "table{border-collapse:collapse}th,td{text-align:left;vertical-align:top;padding:.25em 1.2em .25em 0;"             \
    "border-bottom:1px solid #d8dee4}td{overflow-wrap:break-word;max-width:45em}"                                      \
    ".number{text-align:right;font-variant-numeric:tabular-nums}pre{overflow-x:auto}"                                  \
    "svg{max-width:100%;height:auto}svg text{font-size:12px;fill:#57606a}"

typedef struct {
    GString *markup;
    guint64 count;
} List;

enum { PROBLEMS, WARNINGS, LEFT_OUT, TABLES, RESULTS, LISTS };

typedef struct {
    guint64 counts[DRV_ROW_JOB][DRV_ROW_STATUSES], bytes[DRV_ROW_JOB][DRV_ROW_STATUSES];
    List lists[LISTS];
} Page;

static char *escape(const char *text)
{
    g_autofree char *printable = drv_text_printable(text ?: "");

    return g_markup_escape_text(printable, -1);
}

static void append_cell(GString *markup, const char *text)
{
    g_autofree char *escaped = escape(text);

    g_string_append_printf(markup, "<td>%s</td>", escaped);
}

static void append_side(GString *markup, const DrvRowSide *side)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *checksum = drv_row_side_checksum(side);

    if (side->has_rows)
        g_string_append_printf(text, ", %" G_GUINT64_FORMAT " rows", side->rows);
    if (side->has_size)
        g_string_append_printf(text, ", %" G_GUINT64_FORMAT " bytes", side->size);
    if (checksum)
        g_string_append_printf(text, ", %s", checksum);
    append_cell(markup, text->str + MIN(text->len, 2));
}

static void append_row(List *list, const DrvReportRow *row)
{
    if (++list->count > MAX_SHOWN)
        return;
    if (row->status == DRV_ROW_RESULT) {
        g_autofree char *line = escape(row->note);
        g_string_append_printf(list->markup, "%s\n", line);
        return;
    }
    g_autofree char *path = g_strconcat(row->path ?: "", row->kind == DRV_ROW_DIRECTORY ? "/" : "", NULL);
    g_string_append(list->markup, "<tr>");
    append_cell(list->markup, drv_row_status_names[row->status]);
    append_cell(list->markup, path);
    append_side(list->markup, &row->source);
    append_side(list->markup, &row->destination);
    append_cell(list->markup, row->note);
    g_string_append(list->markup, "</tr>\n");
}

static void begin(DrvReportWriter *self)
{
    Page *page = self->state = g_new0(Page, 1);

    for (int i = 0; i < LISTS; i++)
        page->lists[i].markup = g_string_new(NULL);
}

static void add(DrvReportWriter *self, const DrvReportRow *row)
{
    Page *page = self->state;

    if (row->kind != DRV_ROW_JOB) {
        page->counts[row->kind][row->status]++;
        page->bytes[row->kind][row->status] += row->source.has_size ? row->source.size : row->destination.size;
    }
    if (row->status >= DRV_ROW_DIFFERENT && row->status <= DRV_ROW_FAILED)
        append_row(&page->lists[PROBLEMS], row);
    else if (row->status == DRV_ROW_LEFT_OUT)
        append_row(&page->lists[LEFT_OUT], row);
    else if (row->status == DRV_ROW_RESULT)
        append_row(&page->lists[RESULTS], row);
    else if (row->kind == DRV_ROW_TABLE)
        append_row(&page->lists[TABLES], row);
    else if (row->status == DRV_ROW_WARNING || (row->note && row->status <= DRV_ROW_EQUAL))
        append_row(&page->lists[WARNINGS], row);
}

static const char *verdict_of(const char *outcome)
{
    static const char *const verdicts[][2] = {
        {"done", "Done"},
        {"dry-run", "A dry run, which proves nothing"},
        {"different", "Differences were found"},
        {"stopped", "Stopped at its time limit, before the end"},
        {"unfinished", "Unfinished. The job is still running, or it was killed"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(verdicts); i++) {
        if (g_str_equal(verdicts[i][0], outcome))
            return verdicts[i][1];
    }
    return "Failed";
}

static void print_top(const DrvReportWriter *self)
{
    const char *outcome = drv_json_get_text(self->heading, "outcome");
    g_autofree char *command = escape(drv_json_get_text(self->heading, "command"));
    g_autofree char *summary = escape(drv_json_get_text(self->heading, "summary"));

    (void)fprintf(
        self->out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta name=\"" DRV_REPORT_FORMAT "\" content=\"%s\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width\">\n"
        "<title>drover %s: %s</title>\n<style>%s</style>\n</head>\n<body>\n<h1>drover %s</h1>\n"
        "<p class=\"outcome %s\"><b>%s%s</b> %s</p>\n",
        outcome, command, outcome, STYLE, command, outcome, verdict_of(outcome), *summary ? ":" : ".", summary);
}

static void print_fact(const char *name, const char *value, gpointer out)
{
    static const char *const shown_elsewhere[] = {"format", "version", "outcome", "command", "summary", NULL};
    g_autofree char *label = escape(name), *text = escape(value);

    if (!g_strv_contains(shown_elsewhere, name) && !g_str_has_prefix(name, "totals."))
        (void)fprintf(out, "<tr><th>%s</th><td>%s</td></tr>\n", label, text);
}

static void print_totals(FILE *out, const Page *page)
{
    g_autoptr(GString) rows = g_string_new(NULL);

    for (int kind = 0; kind < DRV_ROW_JOB; kind++) {
        for (int status = 0; status < DRV_ROW_STATUSES; status++) {
            guint64 count = page->counts[kind][status], bytes = page->bytes[kind][status];
            if (count == 0)
                continue;
            g_autofree char *size = drv_format_size(bytes);
            g_string_append_printf(rows,
                                   "<tr><td>%s</td><td>%s</td><td class=\"number\">%" G_GUINT64_FORMAT
                                   "</td><td class=\"number\">%" G_GUINT64_FORMAT
                                   "</td><td class=\"number\">%s</td></tr>\n",
                                   drv_row_kind_names[kind], drv_row_status_names[status], count, bytes, size);
        }
    }
    if (rows->len > 0)
        (void)fprintf(
            out,
            "<h2>Totals</h2>\n<table id=\"totals\">\n<tr><th>Type</th><th>Status</th><th class=\"number\">Count</th>"
            "<th class=\"number\">Bytes</th><th class=\"number\">Size</th></tr>\n%s</table>\n",
            rows->str);
}

static void print_list(FILE *out, const char *id, const char *title, const List *list)
{
    if (list->count == 0)
        return;
    (void)fprintf(out,
                  "<h2>%s</h2>\n<table id=\"%s\">\n<tr><th>Status</th><th>Path</th><th>Source</th><th>Destination</th>"
                  "<th>Note</th></tr>\n%s</table>\n",
                  title, id, list->markup->str);
}

static void print_overflow(FILE *out, const List *list)
{
    if (list->count > MAX_SHOWN)
        (void)fprintf(out, "<p>These are the first %d of %" G_GUINT64_FORMAT ". A .jsonl or .csv report has all.</p>\n",
                      MAX_SHOWN, list->count);
}

/* A retry takes its bytes back, so a sample may be below the one before. */
static guint64 rate_in(const DrvRateSamples *rate, guint period)
{
    guint64 before = period ? rate->bytes[period - 1] : 0, after = MAX(rate->bytes[period], before);

    return (guint64)((double)(after - before) * DRV_SECOND / (double)rate->period);
}

static void print_chart(FILE *out, const DrvRateSamples *rate)
{
    guint64 peak = 0;

    for (guint i = 0; i < rate->count; i++)
        peak = MAX(peak, rate_in(rate, i));
    if (peak == 0)
        return;
    g_autofree char *top = drv_format_size(peak);
    g_autofree char *length = drv_format_duration((double)rate->count * (double)rate->period / DRV_SECOND);
    (void)fprintf(out,
                  "<h2>Rate</h2>\n<svg role=\"img\" aria-label=\"Bytes a second over the run\" width=\"%d\" "
                  "viewBox=\"-90 -10 %d %d\">\n<polygon fill=\"#8fb8e8\" stroke=\"#0b5cad\" points=\"0,%d",
                  CHART_WIDTH + 100, CHART_WIDTH + 100, CHART_HEIGHT + 35, CHART_HEIGHT);
    for (guint i = 0; i < rate->count; i++) {
        int y = CHART_HEIGHT - (int)((double)rate_in(rate, i) / (double)peak * CHART_HEIGHT);
        (void)fprintf(out, " %u,%d %u,%d", i * CHART_WIDTH / rate->count, y, (i + 1) * CHART_WIDTH / rate->count, y);
    }
    (void)fprintf(out,
                  " %d,%d\"/>\n<text x=\"-8\" y=\"4\" text-anchor=\"end\">%s/s</text>"
                  "<text x=\"-8\" y=\"%d\" text-anchor=\"end\">0</text><text y=\"%d\">start</text>"
                  "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n</svg>\n",
                  CHART_WIDTH, CHART_HEIGHT, top, CHART_HEIGHT, CHART_HEIGHT + 18, CHART_WIDTH, CHART_HEIGHT + 18,
                  length);
}

static void end(DrvReportWriter *self)
{
    static const char *const sections[][2] = {[PROBLEMS] = {"problems", "Failures and differences"},
                                              [WARNINGS] = {"warnings", "Warnings"},
                                              [LEFT_OUT] = {"left-out", "Left out"},
                                              [TABLES] = {"tables", "Tables"}};
    g_autofree Page *page = self->state;
    FILE *out = self->out;

    print_top(self);
    (void)fputs("<table id=\"facts\">\n", out);
    drv_heading_each(self->heading, print_fact, out);
    (void)fputs("</table>\n", out);
    print_totals(out, page);
    print_chart(out, self->rate);
    for (int i = 0; i < LISTS; i++) {
        if (i != RESULTS)
            print_list(out, sections[i][0], sections[i][1], &page->lists[i]);
        else if (page->lists[i].count > 0)
            (void)fprintf(out, "<h2>Results</h2>\n<pre id=\"results\">%s</pre>\n", page->lists[i].markup->str);
        print_overflow(out, &page->lists[i]);
        g_string_free(page->lists[i].markup, TRUE);
    }
    (void)fputs("</body>\n</html>\n", out);
}

const DrvReportFormat drv_report_html = {".html", "<meta name=\"" DRV_REPORT_FORMAT "\" content=\"", begin, add, end};
