/* Columns are copied by their physical type, so the schema and its field ids stay exactly as they are. */
#include "orc/common/channel.hh"
#include "orc/parquet/tasks.hh"

#include <arrow/io/interfaces.h>
#include <deque>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

constexpr int64_t BATCH = 4096;

class Sink : public arrow::io::OutputStream
{
  public:
    explicit Sink(std::ostream &out) : out_(out)
    {
    }
    arrow::Status Write(const void *bytes, int64_t length) override
    {
        out_.write(static_cast<const char *>(bytes), length);
        length_ += length;
        return arrow::Status::OK();
    }
    arrow::Result<int64_t> Tell() const override
    {
        return length_;
    }
    arrow::Status Close() override
    {
        return arrow::Status::OK();
    }
    bool closed() const override
    {
        return false;
    }

  private:
    std::ostream &out_;
    int64_t length_ = 0;
};

/* The values then point into `kept`. */
static void map_paths(parquet::ByteArray *values, int64_t count, std::deque<std::string> &kept)
{
    for (int64_t i = 0; i < count; i++) {
        const std::string &path = map_path({reinterpret_cast<const char *>(values[i].ptr), values[i].len});
        if (kept.empty() || kept.back() != path)
            kept.push_back(path);
        values[i] = parquet::ByteArray(std::string_view(kept.back()));
    }
}

template <typename Type> static void copy_values(parquet::ColumnReader &from, parquet::ColumnWriter &to, bool is_path)
{
    auto &reader = static_cast<parquet::TypedColumnReader<Type> &>(from);
    auto values = std::make_unique<typename Type::c_type[]>(BATCH);
    std::vector<int16_t> definitions(BATCH), repetitions(BATCH);

    while (reader.HasNext()) {
        std::deque<std::string> kept;
        int64_t count = 0;
        int64_t levels = reader.ReadBatch(BATCH, definitions.data(), repetitions.data(), values.get(), &count);
        if constexpr (std::is_same_v<Type, parquet::ByteArrayType>) {
            if (is_path)
                map_paths(values.get(), count, kept);
        }
        static_cast<parquet::TypedColumnWriter<Type> &>(to).WriteBatch(levels, definitions.data(), repetitions.data(),
                                                                       values.get());
    }
}

static void copy_column(parquet::ColumnReader &from, parquet::ColumnWriter &to, bool is_path)
{
    switch (from.type()) {
    case parquet::Type::BOOLEAN:
        return copy_values<parquet::BooleanType>(from, to, is_path);
    case parquet::Type::INT32:
        return copy_values<parquet::Int32Type>(from, to, is_path);
    case parquet::Type::INT64:
        return copy_values<parquet::Int64Type>(from, to, is_path);
    case parquet::Type::INT96:
        return copy_values<parquet::Int96Type>(from, to, is_path);
    case parquet::Type::FLOAT:
        return copy_values<parquet::FloatType>(from, to, is_path);
    case parquet::Type::DOUBLE:
        return copy_values<parquet::DoubleType>(from, to, is_path);
    case parquet::Type::BYTE_ARRAY:
        return copy_values<parquet::ByteArrayType>(from, to, is_path);
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
        return copy_values<parquet::FLBAType>(from, to, is_path);
    default:
        throw std::runtime_error("it has a column of an unknown type");
    }
}

void rewrite_deletes(parquet::ParquetFileReader &reader, std::ostream &out)
{
    auto metadata = reader.metadata();
    const parquet::SchemaDescriptor &schema = *metadata->schema();
    int path_column = schema.ColumnIndex("file_path");

    if (path_column < 0 || schema.Column(path_column)->physical_type() != parquet::Type::BYTE_ARRAY)
        throw std::runtime_error("it has no column file_path");
    /* Every reader has gzip, and knows the encodings of version 1. */
    parquet::WriterProperties::Builder properties;
    properties.compression(parquet::Compression::GZIP)->version(parquet::ParquetVersion::PARQUET_1_0);
    auto writer = parquet::ParquetFileWriter::Open(
        std::make_shared<Sink>(out), std::static_pointer_cast<parquet::schema::GroupNode>(schema.schema_root()),
        properties.build(), metadata->key_value_metadata());
    for (int group = 0; group < metadata->num_row_groups(); group++) {
        auto from = reader.RowGroup(group);
        parquet::RowGroupWriter *to = writer->AppendRowGroup();
        for (int column = 0; column < schema.num_columns(); column++)
            copy_column(*from->Column(column), *to->NextColumn(), column == path_column);
    }
    writer->Close();
}
