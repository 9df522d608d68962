/* orc/common/channel.hh: a helper's side of orc/protocol.h. The process exits once drover has gone. */
#pragma once
#include "orc/protocol.h"

#include <functional>
#include <ostream>
#include <string>
#include <string_view>

void read_range(void *bytes, uint64_t length, uint64_t offset);

/* The result is valid until the next call. Rows are sorted by their path, so only a new one costs a request. */
const std::string &map_path(std::string_view path);

/* Runs one task, and tells drover how it has ended. */
void run_task(const std::function<void(std::ostream &out)> &task);

/* Does so for each task that drover sends. */
[[noreturn]] void serve(const std::function<void(const DrvOrcRequest &task, std::ostream &out)> &run);
