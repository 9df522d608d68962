#include "orc/parquet/tasks.hh"

#include <optional>
#include <parquet/column_reader.h>

using Value = std::optional<std::string>; /* as JSON */

static std::string quote(std::string_view text)
{
    static const char digits[] = "0123456789abcdef";
    std::string json = "\"";

    for (unsigned char c : text) {
        if (c < ' ' || c == '"' || c == '\\')
            json += {'\\', 'u', '0', '0', digits[c >> 4], digits[c & 15]};
        else
            json += static_cast<char>(c);
    }
    return json + '"';
}

/* A column of one row group, which the file may lack. */
class Column
{
  public:
    Column(parquet::RowGroupReader &group, int index) : reader_(index < 0 ? nullptr : group.Column(index))
    {
    }
    Column(parquet::RowGroupReader &group, const std::string &path)
        : Column(group, group.metadata()->schema()->ColumnIndex(path))
    {
    }
    bool has_next()
    {
        return reader_ && reader_->HasNext();
    }

    Value next()
    {
        if (!has_next())
            return {};
        switch (reader_->type()) {
        case parquet::Type::BYTE_ARRAY:
            return read<parquet::ByteArrayType>([](parquet::ByteArray text) {
                return quote({reinterpret_cast<const char *>(text.ptr), text.len});
            });
        case parquet::Type::INT32:
            return read<parquet::Int32Type>([](int32_t number) { return std::to_string(number); });
        case parquet::Type::INT64:
            return read<parquet::Int64Type>([](int64_t number) { return std::to_string(number); });
        default:
            throw std::runtime_error("its column " + reader_->descr()->name() + " is neither text nor a number");
        }
    }

  private:
    template <typename Type, typename Format> Value read(Format format)
    {
        typename Type::c_type value = {};
        int16_t definition = 0, repetition = 0;
        int64_t count = 0;

        static_cast<parquet::TypedColumnReader<Type> &>(*reader_).ReadBatch(1, &definition, &repetition, &value, &count);
        return count > 0 ? Value(format(value)) : std::nullopt;
    }

    std::shared_ptr<parquet::ColumnReader> reader_;
};

static void print_added_files(parquet::RowGroupReader &group, std::ostream &out)
{
    Column paths(group, "add.path"), sizes(group, "add.size");
    Column types(group, "add.deletionVector.storageType"), vectors(group, "add.deletionVector.pathOrInlineDv");

    while (paths.has_next()) {
        Value path = paths.next(), size = sizes.next(), type = types.next(), vector = vectors.next();
        if (!path)
            continue;
        out << R"({"add":{"path":)" << *path << R"(,"size":)" << size.value_or("null");
        /* Some writers fill the fields of a missing vector with empty texts. An inline one can be long. */
        if (type && vector && *type != R"("")" && *type != R"("i")")
            out << R"(,"deletionVector":{"storageType":)" << *type << R"(,"pathOrInlineDv":)" << *vector << '}';
        out << "}}\n";
    }
}

/* Each value becomes an action of its own. Writers differ in how they name the parts of a list. */
static void print_values(parquet::RowGroupReader &group, const std::string &action, const std::string &field,
                         bool is_list, std::ostream &out)
{
    const parquet::SchemaDescriptor &schema = *group.metadata()->schema();

    for (int index = 0; index < schema.num_columns(); index++) {
        if (!(schema.Column(index)->path()->ToDotString() + '.').starts_with(action + '.' + field + '.'))
            continue;
        for (Column column(group, index); column.has_next();) {
            if (Value value = column.next())
                out << "{\"" << action << "\":{\"" << field << "\":" << (is_list ? '[' + *value + ']' : *value) << "}}\n";
        }
    }
}

void print_checkpoint(parquet::ParquetFileReader &reader, std::ostream &out)
{
    for (int index = 0; index < reader.metadata()->num_row_groups(); index++) {
        auto group = reader.RowGroup(index);
        print_values(*group, "protocol", "minReaderVersion", false, out);
        print_values(*group, "protocol", "readerFeatures", true, out);
        print_values(*group, "protocol", "writerFeatures", true, out);
        print_values(*group, "sidecar", "path", false, out);
        print_added_files(*group, out);
    }
}
