<?xml version="1.0" encoding="UTF-8"?>
<repomd xmlns="http://linux.duke.edu/metadata/repo" xmlns:rpm="http://linux.duke.edu/metadata/rpm">
  <revision>1600000000</revision>
  <data type="primary">
    <checksum type="sha256">16e12394d7d908f5420c9df7e00275678f102e2994a2986cb89c70deb0ea8770</checksum>
    <open-checksum type="sha256">90ae497f6d5186df41f60a8acc3a077865b691b3cb5fbf395612ef645b8d00e0</open-checksum>
    <location href="repodata/16e12394d7d908f5420c9df7e00275678f102e2994a2986cb89c70deb0ea8770-primary.xml.gz"/>
    <timestamp>1798229087</timestamp>
    <size>546</size>
    <open-size>1075</open-size>
  </data>
  <data type="filelists">
    <checksum type="sha256">7b552e17d8fdbb2d9b77ed12ccfbb87816623aa06f83ec078b24d86bbf4e5f74</checksum>
    <open-checksum type="sha256">cbc0bde73f8c8ce64efa1faf1214f95ee86fec5565e598aaed96ba392818177a</open-checksum>
    <location href="repodata/7b552e17d8fdbb2d9b77ed12ccfbb87816623aa06f83ec078b24d86bbf4e5f74-filelists.xml.gz"/>
    <timestamp>1798229087</timestamp>
    <size>256</size>
    <open-size>353</open-size>
  </data>
  <data type="other">
    <checksum type="sha256">3cbb864cd9a66d44e3f2862bc818a5eccc30b004f251955a6ae3493f3844fa92</checksum>
    <open-checksum type="sha256">fa488e080866e091196f7e0310fc4c47079bb6ae43c87fea7529c61a168d8a6f</open-checksum>
    <location href="repodata/3cbb864cd9a66d44e3f2862bc818a5eccc30b004f251955a6ae3493f3844fa92-other.xml.gz"/>
    <timestamp>1798229087</timestamp>
    <size>226</size>
    <open-size>280</open-size>
  </data>
</repomd>
