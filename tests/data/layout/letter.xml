<?xml version="1.0" encoding="UTF-8"?>
<alto xmlns="http://www.loc.gov/standards/alto/ns-v3#" xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="http://www.loc.gov/standards/alto/ns-v3# http://www.loc.gov/alto/v3/alto-3-0.xsd">
	<Description>
		<MeasurementUnit>pixel</MeasurementUnit>
		<sourceImageInformation>
			<fileName>letter.png</fileName>
		</sourceImageInformation>
		<OCRProcessing ID="OCR_0">
			<ocrProcessingStep>
				<processingSoftware>
					<softwareName>tesseract 5.3.0</softwareName>
				</processingSoftware>
			</ocrProcessingStep>
		</OCRProcessing>
	</Description>
	<Layout>
		<Page WIDTH="520" HEIGHT="220" PHYSICAL_IMG_NR="0" ID="page_0">
			<PrintSpace HPOS="0" VPOS="0" WIDTH="520" HEIGHT="220">
				<ComposedBlock ID="cblock_0" HPOS="32" VPOS="43" WIDTH="264" HEIGHT="35">
					<TextBlock ID="block_0" HPOS="32" VPOS="43" WIDTH="264" HEIGHT="35">
						<TextLine ID="line_0" HPOS="32" VPOS="43" WIDTH="264" HEIGHT="35">
							<String ID="string_0" HPOS="32" VPOS="43" WIDTH="164" HEIGHT="35" WC="0.96" CONTENT="Delivery"/><SP WIDTH="13" VPOS="43" HPOS="196"/>
							<String ID="string_1" HPOS="209" VPOS="46" WIDTH="87" HEIGHT="25" WC="0.96" CONTENT="note"/>
						</TextLine>
					</TextBlock>
				</ComposedBlock>
				<ComposedBlock ID="cblock_1" HPOS="30" VPOS="122" WIDTH="345" HEIGHT="59">
					<TextBlock ID="block_1" HPOS="30" VPOS="122" WIDTH="345" HEIGHT="59">
						<TextLine ID="line_1" HPOS="30" VPOS="122" WIDTH="345" HEIGHT="18">
							<String ID="string_2" HPOS="30" VPOS="122" WIDTH="49" HEIGHT="18" WC="0.96" CONTENT="Two"/><SP WIDTH="11" VPOS="122" HPOS="79"/>
							<String ID="string_3" HPOS="90" VPOS="122" WIDTH="86" HEIGHT="18" WC="0.95" CONTENT="&quot;cedar&quot;"/><SP WIDTH="11" VPOS="122" HPOS="176"/>
							<String ID="string_4" HPOS="187" VPOS="122" WIDTH="55" HEIGHT="18" WC="0.93" CONTENT="beds"/><SP WIDTH="11" VPOS="122" HPOS="242"/>
							<String ID="string_5" HPOS="253" VPOS="122" WIDTH="19" HEIGHT="18" WC="0.93" CONTENT="&amp;"/><SP WIDTH="9" VPOS="122" HPOS="272"/>
							<String ID="string_6" HPOS="281" VPOS="127" WIDTH="42" HEIGHT="13" WC="0.96" CONTENT="one"/><SP WIDTH="10" VPOS="127" HPOS="323"/>
							<String ID="string_7" HPOS="333" VPOS="127" WIDTH="42" HEIGHT="13" WC="0.96" CONTENT="can"/>
						</TextLine>
						<TextLine ID="line_2" HPOS="30" VPOS="158" WIDTH="258" HEIGHT="23">
							<String ID="string_8" HPOS="30" VPOS="158" WIDTH="66" HEIGHT="18" WC="0.96" CONTENT="Total:"/><SP WIDTH="12" VPOS="158" HPOS="96"/>
							<String ID="string_9" HPOS="108" VPOS="158" WIDTH="80" HEIGHT="22" WC="0.93" CONTENT="$43.50"/><SP WIDTH="12" VPOS="158" HPOS="188"/>
							<String ID="string_10" HPOS="200" VPOS="158" WIDTH="88" HEIGHT="23" WC="0.91" CONTENT="&lt;paid&gt;"/>
						</TextLine>
					</TextBlock>
				</ComposedBlock>
			</PrintSpace>
		</Page>
	</Layout>
</alto>
