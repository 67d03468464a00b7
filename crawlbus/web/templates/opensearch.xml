<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>{{ short_name }}</ShortName>
  <Description>Search {{ title }}</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Image type="image/svg+xml">{{ root }}/static/icon.svg</Image>
  <Url type="text/html" method="get" template="{{ root }}/?q={searchTerms}"/>
</OpenSearchDescription>
