#include "orc/helper/print.hh"

#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>

std::string format_real(double value, bool is_float)
{
    if (!std::isfinite(value))
        return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    bool is_plain = value == 0 || (std::fabs(value) >= 1e-3 && std::fabs(value) < 1e7);
    auto style = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
    char digits[64];
    char *end = is_float ? std::to_chars(digits, std::end(digits), static_cast<float>(value), style).ptr
                         : std::to_chars(digits, std::end(digits), value, style).ptr;
    std::string text(digits, end), mantissa = text.substr(0, text.find('e'));

    return mantissa + (mantissa.find('.') == std::string::npos ? ".0" : "") +
           (is_plain ? "" : "E" + std::to_string(std::stoi(text.substr(mantissa.size() + 1))));
}

static bool is_proleptic;

static uint64_t take_number(std::string_view &bytes)
{
    uint64_t number = 0;

    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 64 && !bytes.empty(); shift += 7) {
        byte = static_cast<unsigned char>(bytes.front());
        bytes.remove_prefix(1);
        number |= static_cast<uint64_t>(byte & 0x7f) << shift;
    }
    return number;
}

/* The bytes of a field in a protobuf message that has only numbers and byte strings. */
static std::string_view find_field(std::string_view message, uint64_t id)
{
    while (!message.empty()) {
        uint64_t tag = take_number(message);
        std::string_view value = message;
        uint64_t number = take_number(message);
        if (tag % 8 == 2) {
            value = message.substr(0, number);
            message.remove_prefix(value.size());
        }
        if (tag / 8 == id)
            return value;
    }
    return {};
}

const char *adopt_calendar(const orc::Reader &reader)
{
    enum { FOOTER = 2, CALENDAR = 11, PROLEPTIC = 2 };
    const std::string tail = reader.getSerializedFileTail();
    std::string_view calendar = find_field(find_field(tail, FOOTER), CALENDAR);

    is_proleptic = take_number(calendar) == PROLEPTIC;
    return is_proleptic ? "Proleptic Gregorian" : "Julian/Gregorian";
}

/* The Julian calendar repeats every four years, as the Gregorian one does from 1972 on. */
static bool split_time(time_t seconds, tm *parts)
{
    const time_t day = 86400, reform = -141427 * day, cycle = 1461 * day, julian_1972 = 743 * day,
                 year_1972 = 730 * day;

    if (is_proleptic || seconds >= reform || seconds < INT32_MIN * day)
        return gmtime_r(&seconds, parts);
    time_t cycles = (julian_1972 - seconds + cycle - 1) / cycle,
           moved = seconds + cycles * cycle - julian_1972 + year_1972;
    gmtime_r(&moved, parts);
    parts->tm_year -= static_cast<int>(4 * cycles);
    return true;
}

static std::string format_time(time_t seconds, const char *format)
{
    tm parts{};
    char text[64];

    return split_time(seconds, &parts) && strftime(text, sizeof text, format, &parts) ? text : "out of range";
}

std::string format_date(int64_t days)
{
    return format_time(static_cast<time_t>(static_cast<uint64_t>(days) * 86400), "%4Y-%m-%d");
}

std::string format_timestamp(int64_t seconds, int64_t nanoseconds)
{
    std::string fraction = std::to_string(1000000000 + nanoseconds % 1000000000).substr(1);

    while (fraction.size() > 1 && fraction.back() == '0')
        fraction.pop_back();
    return format_time(seconds, "%4Y-%m-%d %H:%M:%S.") + fraction;
}

std::string format_text(std::string_view text, bool is_json)
{
    static const std::string_view controls = "\b\f\n\r\t", letters = "bfnrt";
    std::string out;

    for (unsigned char byte : text) {
        char code[8];
        if (auto index = controls.find(static_cast<char>(byte)); index != std::string_view::npos)
            out += {'\\', letters[index]};
        else if (byte < ' ' || byte == 0x7f)
            out.append(code, snprintf(code, sizeof code, "\\u%04x", byte));
        else
            out.append(is_json && (byte == '"' || byte == '\\') ? "\\" : "").push_back(static_cast<char>(byte));
    }
    return is_json ? '"' + out + '"' : out;
}
