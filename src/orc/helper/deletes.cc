#include "orc/helper/deletes.hh"

#include "orc/common/channel.hh"

#include <deque>

class Sink : public orc::OutputStream
{
  public:
    explicit Sink(std::ostream &out) : out_(out)
    {
    }
    uint64_t getLength() const override
    {
        return length_;
    }
    uint64_t getNaturalWriteSize() const override
    {
        return DRV_ORC_MAX_TEXT;
    }
    const std::string &getName() const override
    {
        return name_;
    }
    void write(const void *bytes, size_t length) override
    {
        out_.write(static_cast<const char *>(bytes), static_cast<std::streamsize>(length));
        length_ += length;
    }
    void close() override
    {
    }

  private:
    std::ostream &out_;
    uint64_t length_ = 0;
    std::string name_ = "the copy";
};

static uint64_t find_path_column(const orc::Type &type)
{
    for (uint64_t i = 0; type.getKind() == orc::STRUCT && i < type.getSubtypeCount(); i++) {
        if (type.getFieldName(i) == "file_path" && type.getSubtype(i)->getKind() == orc::STRING)
            return i;
    }
    throw std::runtime_error("it has no column file_path");
}

/* The batch then points into `kept`. */
static void map_paths(orc::StringVectorBatch &paths, std::deque<std::string> &kept)
{
    for (uint64_t row = 0; row < paths.numElements; row++) {
        if (paths.hasNulls && !paths.notNull[row])
            continue;
        const std::string &path = map_path({paths.data[row], static_cast<size_t>(paths.length[row])});
        if (kept.empty() || kept.back() != path)
            kept.push_back(path);
        paths.data[row] = kept.back().data();
        paths.length[row] = static_cast<int64_t>(path.size());
    }
}

void rewrite_deletes(const orc::Reader &reader, std::ostream &out)
{
    uint64_t column = find_path_column(reader.getType());
    Sink sink(out);
    orc::WriterOptions options;

    options.setCompression(orc::CompressionKind_ZLIB).setDictionaryKeySizeThreshold(1).setStripeSize(16 << 20);
    auto writer = orc::createWriter(reader.getType(), &sink, options);
    auto rows = reader.createRowReader();
    auto batch = rows->createRowBatch(4096);
    while (rows->next(*batch)) {
        std::deque<std::string> kept;
        orc::ColumnVectorBatch *paths = dynamic_cast<orc::StructVectorBatch &>(*batch).fields[column];
        map_paths(dynamic_cast<orc::StringVectorBatch &>(*paths), kept);
        writer->add(*batch);
    }
    for (const std::string &key : reader.getMetadataKeys())
        writer->addUserMetadata(key, reader.getMetadataValue(key));
    writer->close();
}
