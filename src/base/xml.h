/* base/xml.h: the shallow XML that web services answer with. */
#pragma once
#include <glib.h>

/* Called at the end of each element below the root, with the text that followed its last tag. */
typedef void (*DrvXmlVisit)(const char *parent, const char *name, const char *text, gpointer data);

/* DRV_ERROR_MALFORMED unless the whole document is well formed, has no DOCTYPE, and has the root `root`.
 * `visit` may have been called by then. */
gboolean drv_xml_scan(const void *xml, gsize length, const char *root, DrvXmlVisit visit, gpointer data,
                      GError **error);

/* The texts of all elements by name; of a repeated name, the last. */
GHashTable *drv_xml_fields(const void *xml, gsize length, const char *root, GError **error);

/* Appends <name>text</name>, with the text escaped. */
void drv_xml_append(GString *xml, const char *name, const char *text);
