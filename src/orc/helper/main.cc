/* The ORC helper that orc/protocol.h describes. */
#include "orc/common/channel.hh"
#include "orc/helper/deletes.hh"
#include "orc/helper/print.hh"

#include <cstring>
#include <iostream>

class File : public orc::InputStream
{
  public:
    File(uint64_t length, std::string name) : length_(length), name_(std::move(name))
    {
    }
    uint64_t getLength() const override
    {
        return length_;
    }
    uint64_t getNaturalReadSize() const override
    {
        return 4 << 20;
    }
    const std::string &getName() const override
    {
        return name_;
    }

    void read(void *bytes, uint64_t length, uint64_t offset) override
    {
        read_range(bytes, length, offset);
    }

  private:
    uint64_t length_;
    std::string name_;
};

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "serve") == 0) {
        serve([](const DrvOrcRequest &task, std::ostream &out) {
            rewrite_deletes(*orc::createReader(std::make_unique<File>(task.length, "the file"), {}), out);
        });
    }
    if (count != 4) {
        std::cerr << "This is a helper of: drover orcfiledump [-d] FILE\n";
        return 2;
    }
    run_task([&](std::ostream &out) {
        auto reader = orc::createReader(std::make_unique<File>(std::stoull(arguments[2]), arguments[3]), {});
        (strcmp(arguments[1], "rows") == 0 ? print_rows : print_structure)(*reader, out);
        out << std::string(120, '_') << "\n\n";
    });
    return 0;
}
