#include "hbase/client/rpc/exception.h"

#include "base/error.h"

#define MAX_TEXT 400

static const struct {
    const char *name;
    DrvErrorCode code;
    const char *hint;
} known[] = {
    /* The server calls these final, but that is true only of the one scanner. */
    {"UnknownScannerException", DRV_ERROR_TRANSIENT, NULL},
    {"OutOfOrderScannerNextException", DRV_ERROR_TRANSIENT, NULL},
    {"ScannerResetException", DRV_ERROR_TRANSIENT, NULL},
    {"LeaseException", DRV_ERROR_TRANSIENT, NULL},

    {"TableNotFoundException", DRV_ERROR_NOT_FOUND, NULL},
    {"NamespaceNotFoundException", DRV_ERROR_NOT_FOUND, NULL},
    {"SnapshotDoesNotExistException", DRV_ERROR_NOT_FOUND, NULL},
    {"TableExistsException", DRV_ERROR_EXISTS, NULL},
    {"NamespaceExistException", DRV_ERROR_EXISTS, NULL},
    {"AccessDeniedException", DRV_ERROR_DENIED, "grant the user that right in HBase, or run as another"},
    {"SpaceLimitingException", DRV_ERROR_NO_SPACE, NULL},
    {"QuotaExceededException", DRV_ERROR_NO_SPACE, NULL},
    {"UnsupportedOperationException", DRV_ERROR_UNSUPPORTED, NULL},
    {"UnsupportedCellCodecException", DRV_ERROR_UNSUPPORTED, NULL},
    {"RowTooBigException", DRV_ERROR_FAILED, "raise hbase.table.max.rowsize on the servers"},

    /* Within a Multi's reply, nothing but the name says that an exception is final. */
    {"DoNotRetryIOException", DRV_ERROR_FAILED, NULL},
    {"NoSuchColumnFamilyException", DRV_ERROR_FAILED, NULL},
    {"FailedSanityCheckException", DRV_ERROR_FAILED, NULL},
    {"ConstraintException", DRV_ERROR_FAILED, NULL},
};

/* The first line of the trace, less the class name with which it starts. */
static char *text_of(const char *class_name, DrvSlice trace)
{
    g_autofree char *head = g_strndup(trace.length ? (const char *)trace.data : "", MIN(trace.length, MAX_TEXT));
    const char *text = head;

    head[strcspn(head, "\r\n")] = '\0';
    while (*class_name && g_str_has_prefix(text, class_name)) {
        text += strlen(class_name);
        text += strspn(text, ": ");
    }
    return g_strdup(text);
}

gboolean drv_hbase_translate(const char *class_name, DrvSlice trace, gboolean is_final, GError **error)
{
    const char *dot = strrchr(class_name, '.'), *name = dot ? dot + 1 : class_name, *hint = NULL;
    g_autofree char *text = text_of(class_name, trace);
    DrvErrorCode code = is_final ? DRV_ERROR_FAILED : DRV_ERROR_TRANSIENT;

    for (gsize i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_str_equal(known[i].name, name)) {
            code = known[i].code;
            hint = known[i].hint;
        }
    }
    if (code == DRV_ERROR_FAILED && strstr(text, "UnsupportedOperationException")) /* HBase 1, for a method it lacks */
        code = DRV_ERROR_UNSUPPORTED;
    if (code == DRV_ERROR_DENIED && strstr(text, "Authentication is required"))
        hint = "use the cluster's own hbase-site.xml, which has hbase.security.authentication=kerberos";
    if (code == DRV_ERROR_DENIED && strstr(text, "impersonate"))
        hint = "the servers' hadoop.proxyuser settings must allow HADOOP_PROXY_USER";
    drv_error_set(error, code, "%.100s%s%s", name, *text ? ": " : "", text);
    return hint && drv_hint(error, "%s", hint);
}
