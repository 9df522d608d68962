/* notify/cloud_monitor.h: alerts to a contact group of Alibaba's CloudMonitor. */
#pragma once
#include "base/text.h"

typedef struct {
    char *url, *authorization; /* both hold secrets */
} DrvCloudMonitor;

/* From cmsAccessKeyId, cmsAccessSecret, cmsRegion, cmsToken and cmsLevel in `environment`, as from g_get_environ().
 * cmsEndpoint replaces the region's URL; it must use https unless it is on this machine. Contacts nothing. */
gboolean drv_cloud_monitor_init(DrvCloudMonitor *self, char **environment, GError **error);
void drv_cloud_monitor_clear(DrvCloudMonitor *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvCloudMonitor, drv_cloud_monitor_clear)

/* Tries three times. TRUE if the service has taken the alert. */
gboolean drv_cloud_monitor_alert(const DrvCloudMonitor *self, const char *title, const json_t *content, GError **error);
