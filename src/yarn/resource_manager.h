/* yarn/resource_manager.h: the few questions to the ResourceManager that are not worth the start of a JVM. */
#pragma once
#include "hadoop/conf.h"

typedef struct DrvResourceManager DrvResourceManager; /* one thread at a time */

/* It contacts nothing. Each call below gives DRV_ERROR_UNSUPPORTED if the configuration names no ResourceManager, and
 * DRV_ERROR_UNREACHABLE if none of them is there and active. */
DrvResourceManager *drv_resource_manager_new(DrvConf *conf, GError **error);
void drv_resource_manager_free(DrvResourceManager *self);

/* Who must be allowed to renew a job's tokens; NULL if the configuration does not say. */
char *drv_resource_manager_principal(const DrvResourceManager *self);

/* DRV_ERROR_NOT_FOUND, with those that exist, if there is no such queue. */
gboolean drv_resource_manager_check_queue(DrvResourceManager *self, const char *queue, GError **error);

/* Kills the unfinished applications that have this tag. */
gboolean drv_resource_manager_kill(DrvResourceManager *self, const char *tag, GError **error);
