#include "normalizers/shared/stamps.h"

#include "tests/kit.h"

namespace canon::test {
namespace {

constexpr Clock clamping{1700000000, true};  // 2023-11-14 22:13:20 UTC

TEST(Stamps, AreReplacedInEachSpellingAndClampedByTheirYear) {
  for (const std::string date :
       {"YEAR-03-04", "YEAR-03-04T05:06:07.123+02:00", "D:YEAR0304050607Z00'00'", "D:YEAR0304050607-08'00'",
        "Mon Mar  4 05:06:07 YEAR", "Mon Mar 4 YEAR 05:06:07", "May YEAR", "March 4, YEAR", "YEAR.03.04:0506"}) {
    const auto in = [&](const char* year) { return std::string(date).replace(date.find("YEAR"), 4, year); };
    EXPECT_EQ(restamp(in("2024"), iso_time, clamping), "2023-11-14T22:13:20Z") << date;
    EXPECT_EQ(restamp(in("2023"), iso_time, clamping), std::nullopt) << date;
    EXPECT_EQ(restamp(in("2023"), pdf_time, Clock()), "D:19800101000000Z") << date;
  }
}

TEST(Stamps, HeedTheZoneWhenClamping) {
  EXPECT_EQ(restamp("D:20231114230000+02'00'", iso_day, clamping), std::nullopt);
  EXPECT_EQ(restamp("D:20231114210000-02'00'", iso_day, clamping), "2023-11-14");
}

TEST(Stamps, AreNothingButADate) {
  for (const char* text : {"", "2024", "1.2.3", "2024-03-04 draft", "version 2024", "May"})
    EXPECT_EQ(restamp(text, iso_day, Clock()), std::nullopt) << text;
}

}  // namespace
}  // namespace canon::test
