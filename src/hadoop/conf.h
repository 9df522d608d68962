/* hadoop/conf.h: Hadoop's configuration: XML files, -D definitions and ${variables}. */
#pragma once
#include <glib.h>

typedef struct DrvConf DrvConf; /* one thread at a time */

DrvConf *drv_conf_new(void);
DrvConf *drv_conf_copy(const DrvConf *self);

/* Each reference is freed by itself, from any thread. */
DrvConf *drv_conf_ref(DrvConf *self);
void drv_conf_free(DrvConf *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvConf, drv_conf_free)

/* HADOOP_CONF_DIR, or else the one under HADOOP_HOME, or else /etc/hadoop/conf. NULL if there is none. */
char *drv_conf_usual_directory(void);

/* Loads core-site.xml and hdfs-site.xml, where they exist. A NULL `directory` is the usual one. */
gboolean drv_conf_load_directory(DrvConf *self, const char *directory, GError **error);
gboolean drv_conf_load_file(DrvConf *self, const char *path, GError **error);

/* The files that have been loaded, joined by commas; "" if there is none. Loading notes each. */
const char *drv_conf_files(const DrvConf *self);
void drv_conf_note_file(DrvConf *self, const char *path);

/* Takes "key=value", as after -D. */
gboolean drv_conf_define(DrvConf *self, const char *definition, GError **error);

typedef enum {
    DRV_CONF_FILE,    /* a later value replaces it */
    DRV_CONF_FINAL,   /* only a definition does */
    DRV_CONF_DEFINED, /* only a later definition does */
} DrvConfRank;

void drv_conf_set(DrvConf *self, const char *key, const char *value, DrvConfRank rank);

/* The value with its variables expanded and its ends trimmed, or NULL if it is unset or empty. It lives as long as
 * `self`. A key in another letter case is found if the exact one is not. */
const char *drv_conf_get(DrvConf *self, const char *key);
const char *drv_conf_getf(DrvConf *self, const char *key_format, ...) G_GNUC_PRINTF(2, 3);
gboolean drv_conf_is_defined(DrvConf *self, const char *key);

/* A bad value gives `fallback`, and is kept for drv_conf_check(). */
gboolean drv_conf_get_boolean(DrvConf *self, const char *key, gboolean fallback);
guint64 drv_conf_get_size(DrvConf *self, const char *key, guint64 fallback);
gint64 drv_conf_get_duration(DrvConf *self, const char *key, gint64 unit, gint64 fallback);

/* FALSE if any value read so far was bad. Call it before acting on them. */
gboolean drv_conf_check(DrvConf *self, GError **error);

/* The keys that start with `prefix`. */
GStrv drv_conf_keys(DrvConf *self, const char *prefix);
