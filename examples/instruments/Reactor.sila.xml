<?xml version="1.0" encoding="utf-8"?>
<Feature SiLA2Version="1.0" FeatureVersion="1.0" Originator="org.example" Category="examples" xmlns="http://www.sila-standard.org">
  <Identifier>Reactor</Identifier>
  <DisplayName>Reactor</DisplayName>
  <Description>A flow reactor with its analysis.</Description>
  <Command>
    <Identifier>React</Identifier>
    <DisplayName>React</DisplayName>
    <Description>Runs one reaction.</Description>
    <Observable>No</Observable>
    <Parameter>
      <Identifier>Temperature</Identifier>
      <DisplayName>Temperature</DisplayName>
      <Description>In degrees Celsius.</Description>
      <DataType><Basic>Real</Basic></DataType>
    </Parameter>
    <Parameter>
      <Identifier>ResidenceTime</Identifier>
      <DisplayName>Residence Time</DisplayName>
      <Description>In minutes.</Description>
      <DataType><Basic>Real</Basic></DataType>
    </Parameter>
    <Response>
      <Identifier>Yield</Identifier>
      <DisplayName>Yield</DisplayName>
      <Description>In percent.</Description>
      <DataType><Basic>Real</Basic></DataType>
    </Response>
  </Command>
</Feature>
