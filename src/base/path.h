/* base/path.h: absolute paths with single slashes and no trailing one, as every store takes them. */
#pragma once
#include <glib.h>

/* An empty `name` gives `directory`, and an empty `directory` gives `name`, so relative paths join too. */
char *drv_path_join(const char *directory, const char *name);

/* The parent of "/" is "/". */
char *drv_path_parent(const char *path);
char *drv_path_sibling(const char *path, const char *name);
const char *drv_path_name(const char *path);

/* The rest of `path` under `directory`: "" if they are equal, NULL if it lies elsewhere. */
const char *drv_path_below(const char *directory, const char *path);

/* Drops repeated slashes and ".", and resolves "..", by the text alone. */
char *drv_path_normalize(const char *path);

/* Whether `name` is one step down: not empty, "." or "..", and without a slash. */
gboolean drv_path_is_name(const char *name);

/* Whether `path` is made of such steps, and so stays inside any directory that it is joined to. "" does. */
gboolean drv_path_is_relative(const char *path);

/* The number of names in a relative path. */
guint32 drv_path_depth(const char *path);
