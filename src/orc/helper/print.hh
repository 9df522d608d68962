/* orc/helper/print.hh: an ORC file in the words of Hive's tool. Each function throws what Apache ORC throws. */
#pragma once
#include <orc/OrcFile.hh>
#include <ostream>

void print_rows(const orc::Reader &reader, std::ostream &out);
void print_structure(const orc::Reader &reader, std::ostream &out);

/* Makes dates follow the file's calendar, which Apache ORC's C++ reader does not. Returns its name. */
const char *adopt_calendar(const orc::Reader &reader);

/* Values as Java writes them. */
std::string format_real(double value, bool is_float);
std::string format_date(int64_t days);
std::string format_timestamp(int64_t seconds, int64_t nanoseconds);

/* With control characters escaped, and if `is_json`, in quotes. */
std::string format_text(std::string_view text, bool is_json);
