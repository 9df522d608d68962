#include "orc/helper/print.hh"

using namespace orc;

static void print_value(const Type &type, const ColumnVectorBatch &batch, uint64_t row, std::ostream &out);

template <typename Batch> static const Batch &as(const ColumnVectorBatch &batch)
{
    return dynamic_cast<const Batch &>(batch);
}

template <typename Print>
static void print_each(const char *brackets, int64_t first, int64_t end, std::ostream &out, Print print)
{
    out << brackets[0];
    for (int64_t i = first; i < end; i++) {
        out << (i > first ? "," : "");
        print(i);
    }
    out << brackets[1];
}

static void print_struct(const Type &type, const StructVectorBatch &batch, uint64_t row, std::ostream &out)
{
    print_each("{}", 0, static_cast<int64_t>(type.getSubtypeCount()), out, [&](int64_t i) {
        out << format_text(type.getFieldName(i), true) << ':';
        print_value(*type.getSubtype(i), *batch.fields[i], row, out);
    });
}

static void print_list(const Type &type, const ListVectorBatch &batch, uint64_t row, std::ostream &out)
{
    print_each("[]", batch.offsets[row], batch.offsets[row + 1], out,
               [&](int64_t i) { print_value(*type.getSubtype(0), *batch.elements, i, out); });
}

static void print_map(const Type &type, const MapVectorBatch &batch, uint64_t row, std::ostream &out)
{
    print_each("[]", batch.offsets[row], batch.offsets[row + 1], out, [&](int64_t i) {
        print_value(*type.getSubtype(0), *batch.keys, i, out << "{\"_key\":");
        print_value(*type.getSubtype(1), *batch.elements, i, out << ",\"_value\":");
        out << '}';
    });
}

static void print_bytes(const Type &type, const StringVectorBatch &batch, uint64_t row, std::ostream &out)
{
    std::string_view bytes(batch.data[row], batch.length[row]);

    if (type.getKind() == BINARY)
        print_each("[]", 0, batch.length[row], out, [&](int64_t i) { out << (bytes[i] & 0xff); });
    else
        out << format_text(bytes, true);
}

static std::string format_decimal(const ColumnVectorBatch &batch, uint64_t row)
{
    if (const auto *small = dynamic_cast<const Decimal64VectorBatch *>(&batch))
        return Int128(small->values[row]).toDecimalString(small->scale, true);
    const auto &large = as<Decimal128VectorBatch>(batch);
    return large.values[row].toDecimalString(large.scale, true);
}

static std::string format_scalar(TypeKind kind, const ColumnVectorBatch &batch, uint64_t row)
{
    if (kind == DECIMAL)
        return '"' + format_decimal(batch, row) + '"';
    if (const auto *times = dynamic_cast<const TimestampVectorBatch *>(&batch))
        return '"' + format_timestamp(times->data[row], times->nanoseconds[row]) + '"';
    if (const auto *reals = dynamic_cast<const DoubleVectorBatch *>(&batch))
        return format_real(reals->data[row], false);
    int64_t number = as<LongVectorBatch>(batch).data[row];
    return kind == DATE      ? '"' + format_date(number) + '"'
           : kind != BOOLEAN ? std::to_string(number)
           : number          ? "true"
                             : "false";
}

static void print_value(const Type &type, const ColumnVectorBatch &batch, uint64_t row, std::ostream &out)
{
    if (batch.hasNulls && !batch.notNull[row]) {
        out << "null";
    } else if (type.getKind() == STRUCT) {
        print_struct(type, as<StructVectorBatch>(batch), row, out);
    } else if (type.getKind() == LIST) {
        print_list(type, as<ListVectorBatch>(batch), row, out);
    } else if (type.getKind() == MAP) {
        print_map(type, as<MapVectorBatch>(batch), row, out);
    } else if (const auto *choice = dynamic_cast<const UnionVectorBatch *>(&batch)) {
        const ColumnVectorBatch &chosen = *choice->children.at(choice->tags[row]);
        print_value(*type.getSubtype(choice->tags[row]), chosen, choice->offsets[row], out);
    } else if (const auto *texts = dynamic_cast<const StringVectorBatch *>(&batch)) {
        print_bytes(type, *texts, row, out);
    } else {
        out << format_scalar(type.getKind(), batch, row);
    }
}

void print_rows(const Reader &reader, std::ostream &out)
{
    auto rows = reader.createRowReader();
    auto batch = rows->createRowBatch(1024);

    adopt_calendar(reader);
    while (rows->next(*batch)) {
        for (uint64_t row = 0; row < batch->numElements; row++) {
            print_value(reader.getType(), *batch, row, out);
            out << '\n';
        }
    }
}
