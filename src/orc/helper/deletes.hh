/* orc/helper/deletes.hh: DRV_ORC_REWRITE_DELETES for ORC. It throws what Apache ORC throws. */
#pragma once
#include <orc/OrcFile.hh>
#include <ostream>

void rewrite_deletes(const orc::Reader &reader, std::ostream &out);
