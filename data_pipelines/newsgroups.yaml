hub: SetFit/20_newsgroups
licence: not stated
labelled_by: the posters
notes: For evaluation only. The definitions are model-written.
splits: {test: test}
converter: classes
settings:
  label: label_text
  classes_from: test
  question: topic
  wordings: ["What is this post about?"]
  definitions:  # model-written
    alt.atheism: Atheism
    comp.graphics: Computer graphics
    comp.os.ms-windows.misc: Microsoft Windows
    comp.sys.ibm.pc.hardware: IBM PC hardware
    comp.sys.mac.hardware: Apple Macintosh hardware
    comp.windows.x: The X Window System
    misc.forsale: Items for sale
    rec.autos: Cars
    rec.motorcycles: Motorcycles
    rec.sport.baseball: Baseball
    rec.sport.hockey: Ice hockey
    sci.crypt: Cryptography
    sci.electronics: Electronics
    sci.med: Medicine
    sci.space: Space flight and astronomy
    soc.religion.christian: Christianity
    talk.politics.guns: Gun politics
    talk.politics.mideast: Middle East politics
    talk.politics.misc: Politics in general
    talk.religion.misc: Religion in general
