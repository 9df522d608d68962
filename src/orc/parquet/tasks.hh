/* orc/parquet/tasks.hh: the tasks of orc/protocol.h for Parquet. Each throws what Apache Arrow throws. */
#pragma once
#include <ostream>
#include <parquet/file_reader.h>

void rewrite_deletes(parquet::ParquetFileReader &reader, std::ostream &out);
void print_checkpoint(parquet::ParquetFileReader &reader, std::ostream &out);
