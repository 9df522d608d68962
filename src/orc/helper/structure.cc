#include "orc/helper/print.hh"

#include <algorithm>
#include <iomanip>

using namespace orc;

static std::string capitals(std::string text)
{
    std::transform(text.begin(), text.end(), text.begin(),
                   [](unsigned char c) { return c == ' ' || c == '-' ? '_' : toupper(c); });
    return text;
}

template <typename Kind, typename Format> static void print_range(const Kind &column, std::ostream &out, Format format)
{
    if (column.hasMinimum() && column.hasMaximum())
        out << " min: " << format(column.getMinimum()) << " max: " << format(column.getMaximum());
}

template <typename Kind, typename Format> static void print_sums(const Kind &column, std::ostream &out, Format format)
{
    print_range(column, out, format);
    if (column.hasSum())
        out << " sum: " << format(column.getSum());
}

static std::string format_instant(int64_t milliseconds, int32_t nanoseconds)
{
    int64_t fraction = (milliseconds % 1000 + 1000) % 1000;

    return format_timestamp((milliseconds - fraction) / 1000, fraction * 1000000 + nanoseconds);
}

static void print_details(const ColumnStatistics *column, std::ostream &out)
{
    if (const auto *numbers = dynamic_cast<const IntegerColumnStatistics *>(column))
        print_sums(*numbers, out, [](int64_t value) { return value; });
    if (column->getNumberOfValues() == 0)
        return;
    if (const auto *reals = dynamic_cast<const DoubleColumnStatistics *>(column))
        print_sums(*reals, out, [](double value) { return format_real(value, false); });
    if (const auto *decimals = dynamic_cast<const DecimalColumnStatistics *>(column))
        print_sums(*decimals, out, [](const Decimal &value) { return value.toString(true); });
    if (const auto *dates = dynamic_cast<const DateColumnStatistics *>(column))
        print_range(*dates, out, format_date);
    if (const auto *texts = dynamic_cast<const StringColumnStatistics *>(column)) {
        print_range(*texts, out, [](const std::string &value) { return format_text(value, false); });
        if (texts->hasTotalLength() && texts->getTotalLength() > 0)
            out << " sum: " << texts->getTotalLength();
    }
    if (const auto *times = dynamic_cast<const TimestampColumnStatistics *>(column);
        times && times->hasMinimum() && times->hasMaximum())
        out << " min: " << format_instant(times->getMinimum(), times->getMinimumNanos())
            << " max: " << format_instant(times->getMaximum(), times->getMaximumNanos());
    if (const auto *bytes = dynamic_cast<const BinaryColumnStatistics *>(column); bytes && bytes->hasTotalLength())
        out << " sum: " << bytes->getTotalLength();
    if (const auto *flags = dynamic_cast<const BooleanColumnStatistics *>(column); flags && flags->hasCount())
        out << " true: " << flags->getTrueCount();
    if (const auto *lists = dynamic_cast<const CollectionColumnStatistics *>(column);
        lists && lists->hasTotalChildren())
        out << " minChildren: " << lists->getMinimumChildren() << " maxChildren: " << lists->getMaximumChildren()
            << " totalChildren: " << lists->getTotalChildren();
}

static void print_columns(const Statistics &all, const char *indent, std::ostream &out)
{
    for (uint32_t i = 0; i < all.getNumberOfColumns(); i++) {
        const ColumnStatistics *column = all.getColumnStatistics(i);
        out << indent << "Column " << i << ": count: " << column->getNumberOfValues() << " hasNull: " << std::boolalpha
            << column->hasNull();
        print_details(column, out);
        out << '\n';
    }
}

static void print_stripe(const StripeInformation &stripe, uint64_t columns, std::ostream &out)
{
    static const char *const encodings[] = {"DIRECT", "DICTIONARY", "DIRECT_V2", "DICTIONARY_V2"};

    out << "  Stripe: offset: " << stripe.getOffset() << " data: " << stripe.getDataLength()
        << " rows: " << stripe.getNumberOfRows() << " tail: " << stripe.getFooterLength()
        << " index: " << stripe.getIndexLength() << '\n';
    for (uint64_t i = 0; i < stripe.getNumberOfStreams(); i++) {
        auto stream = stripe.getStreamInformation(i);
        StreamKind kind = stream->getKind();
        out << "    Stream: column " << stream->getColumnId() << " section "
            << (kind == StreamKind_ROW_INDEX         ? "ROW_INDEX"
                : kind == StreamKind_DICTIONARY_DATA ? "DICTIONARY_DATA"
                                                     : capitals(streamKindToString(kind)))
            << " start: " << stream->getOffset() << " length " << stream->getLength() << '\n';
    }
    for (uint64_t i = 0; i < columns; i++) {
        ColumnEncodingKind kind = stripe.getColumnEncoding(i);
        out << "    Encoding column " << i << ": " << encodings[kind % std::size(encodings)];
        if (kind == ColumnEncodingKind_DICTIONARY || kind == ColumnEncodingKind_DICTIONARY_V2)
            out << '[' << stripe.getDictionarySize(i) << ']';
        out << '\n';
    }
}

static void print_stripes(const Reader &reader, std::ostream &out)
{
    uint64_t padding = 0, end = 0;

    out << "\nStripes:\n";
    for (uint64_t i = 0; i < reader.getNumberOfStripes(); i++) {
        auto stripe = reader.getStripe(i);
        print_stripe(*stripe, reader.getType().getMaximumColumnId() + 1, out);
        padding += i > 0 ? stripe->getOffset() - end : 0;
        end = stripe->getOffset() + stripe->getLength();
    }
    out << "\nFile length: " << reader.getFileLength() << " bytes\nPadding length: " << padding
        << " bytes\nPadding ratio: " << std::setprecision(4)
        << static_cast<double>(padding * 10000 / reader.getFileLength()) / 100 << "%\n";
}

void print_structure(const Reader &reader, std::ostream &out)
{
    out << "Structure for " << reader.getStreamName() << "\nFile Version: " << reader.getFormatVersion().toString()
        << " with " << capitals(writerVersionToString(reader.getWriterVersion())) << " by "
        << format_text(reader.getSoftwareVersion(), false) << "\nRows: " << reader.getNumberOfRows()
        << "\nCompression: " << capitals(compressionKindToString(reader.getCompression())) << '\n';
    if (reader.getCompression() != CompressionKind_NONE)
        out << "Compression size: " << reader.getCompressionSize() << '\n';
    out << "Calendar: " << adopt_calendar(reader) << "\nType: " << format_text(reader.getType().toString(), false)
        << "\n\nStripe Statistics:\n";
    for (uint64_t i = 0; i < reader.getNumberOfStripeStatistics(); i++)
        print_columns(*reader.getStripeStatistics(i), "    ", out << "  Stripe " << i + 1 << ":\n");
    print_columns(*reader.getStatistics(), "  ", out << "\nFile Statistics:\n");
    print_stripes(reader, out);
    if (!reader.getMetadataKeys().empty())
        out << "\nUser Metadata:\n";
    for (const std::string &key : reader.getMetadataKeys())
        out << "  " << format_text(key, false) << '=' << format_text(reader.getMetadataValue(key), false) << '\n';
}
