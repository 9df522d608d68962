/* base/regex.h: Java-style regular expressions, and globs, that must match a whole text. */
#pragma once
#include <glib.h>

typedef struct DrvRegex DrvRegex; /* may be shared between threads */

/* DRV_ERROR_USAGE names the pattern. What Java would read in another way is refused. */
DrvRegex *drv_regex_new(const char *pattern, GError **error);
void drv_regex_free(DrvRegex *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvRegex, drv_regex_free)

/* FALSE without an error: no match. A pattern that takes too many steps is an error. `groups`, if not NULL, gets the
 * captures, with "" for one that took no part. */
gboolean drv_regex_matches(const DrvRegex *self, const char *text, GStrv *groups, GError **error);

/* The same for an array of them. */
gboolean drv_regex_any_matches(const GPtrArray *regexes, const char *text, GError **error);

/* The patterns that {a,b} stands for. Backslashes stay. */
GPtrArray *drv_glob_expand_braces(const char *glob, GError **error);

/* The regular expression for a glob without braces. * and ? stop at a slash, and ** does not. */
char *drv_glob_translate(const char *glob, GError **error);

/* The one text that a glob without braces matches, or NULL if it has a wildcard. */
char *drv_glob_literal(const char *glob);

/* Compiles a pattern into an array of DrvRegex. It suits a reader of lines. */
gboolean drv_regex_add(const char *pattern, gpointer regexes, GError **error);
