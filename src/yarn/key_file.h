/* yarn/key_file.h: how tasks outlast an object store's temporary keys.
 *
 * Only the driver can renew those, since a node has neither its profile nor its login. So it keeps the present keys in
 * the application's folder, encrypted with a secret that travels in the job's credentials alone. */
#pragma once
#include "yarn/credentials.h"
#include "yarn/staging_dir.h"

typedef struct DrvKeyPublisher DrvKeyPublisher;

/* Call it once the stores are added to `credentials`, which get the secret. It writes the keys of those that need it,
 * and then looks once an interval whether they have changed. It borrows `staging` and the stores. */
DrvKeyPublisher *drv_key_publisher_new(DrvJobCredentials *credentials, const DrvStagingDir *staging, gint64 interval,
                                       GError **error);
void drv_key_publisher_free(DrvKeyPublisher *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvKeyPublisher, drv_key_publisher_free)

/* In a task: the latest keys of the store with that number. `credentials` is the body that it has loaded. */
char *drv_key_file_read(const DrvStagingDir *staging, const json_t *credentials, guint store, GError **error);
