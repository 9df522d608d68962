/* base/ini.h: an INI file as sections of keys, each with its line. GKeyFile keeps no lines, and lets a repeated
 * key or section silently replace the first. */
#pragma once
#include <glib.h>

typedef struct {
    char *name;  /* in lower case, with - for _ */
    char *value; /* without the spaces around it; a line that ends in a backslash is joined to the next */
    guint line;
} DrvIniKey;

typedef struct {
    char *name;
    guint line;
    GPtrArray *keys; /* of DrvIniKey */
} DrvIniSection;

/* An array of DrvIniSection. Errors are DRV_ERROR_USAGE, start with the line, and quote no value.
 * `is_lenient` goes on after a mistake, keeps a repeated key and a section with a bad heading, and never gives NULL. */
GPtrArray *drv_ini_parse(const void *text, gsize length, gboolean is_lenient, GError **error);

/* The first of that name, or NULL. */
const DrvIniKey *drv_ini_find(const DrvIniSection *section, const char *name);

/* A value without a comment after it, and without quotes around it. */
char *drv_ini_plain(const char *value);
