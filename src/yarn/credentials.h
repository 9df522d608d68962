/* yarn/credentials.h: what lets a task open the stores. It travels in the job's credentials and nowhere else:
 * delegation tokens, and one secret that holds each store's whole configuration, so that no key has to be recognised as
 * secret. */
#pragma once
#include "state/document.h"
#include "storage/location/location.h"

typedef struct {
    GPtrArray *tokens;
    gboolean has_borrowed;   /* a token that the driver was given itself */
    const char *renewer;     /* NULL if it is not known */
    const char *unrenewed;   /* hosts and name services, with commas, whose tokens YARN cannot renew */
    DrvStorage *job_cluster; /* see storage/sharing.h */
    GHashTable *files;       /* for the job archive */
    GPtrArray *renewed;      /* by number, the stores whose keys the driver must renew, and NULL for the others */
    json_t *body;
} DrvJobCredentials;

void drv_job_credentials_init(DrvJobCredentials *self, const char *user, const char *staging);
void drv_job_credentials_clear(DrvJobCredentials *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvJobCredentials, drv_job_credentials_clear)

/* Stores are numbered as they are added. The first holds the staging directory. */
gboolean drv_job_credentials_add_store(DrvJobCredentials *self, DrvStorage *storage, GError **error);

/* A file of credentials that has no name on any disk. Returns its descriptor, or -1. */
int drv_job_credentials_write(const DrvJobCredentials *self, GError **error);

/* In a task: the body, with "user" and "stage". */
json_t *drv_job_credentials_load(GError **error);

/* A store with temporary keys gets them through `fetch`; see yarn/key_file.h. */
DrvStorage *drv_job_credentials_open_store(const json_t *body, guint number, DrvKeyFetch fetch, gpointer data,
                                           GError **error);

/* A configuration as a value, without the keys of MapReduce and of the driver's own login, and back. */
json_t *drv_job_credentials_pack_conf(DrvConf *conf);
DrvConf *drv_job_credentials_unpack_conf(const json_t *packed);
