# Model-made caption patterns. Each line is English | German | French.
# German slots name their case: {nom}, {acc} or {dat}. French {e} is the ending of a participle that agrees.

any: |
  {x} | {nom} | {x}
  a close up of {x} | eine Nahaufnahme von {dat} | un gros plan d'{x}
  a picture of {x} | ein Bild von {dat} | une photo d'{x}
  a black and white photo of {x} | ein Schwarzweißfoto von {dat} | une photo en noir et blanc d'{x}
  a woman looking at {x} | eine Frau betrachtet {acc} | une femme regardant {x}
  a drawing of {x} | eine Zeichnung von {dat} | un dessin d'{x}
  a painting of {x} | ein Gemälde von {dat} | un tableau d'{x}

isolated: |
  {x} on a white background | {nom} vor weißem Hintergrund | {x} sur un fond blanc
  {x} on a black background | {nom} vor schwarzem Hintergrund | {x} sur un fond noir
  {x} on a plain background | {nom} vor schlichtem Hintergrund | {x} sur un fond uni
  a screenshot of {x} | ein Screenshot von {dat} | une capture d'écran d'{x}

large: |
  a man standing next to {x} | ein Mann steht neben {dat} | un homme debout à côté d'{x}
  a group of people standing around {x} | eine Gruppe von Menschen steht um {acc} | un groupe de personnes debout autour d'{x}

small: |
  {x} sitting on top of a table | {nom} auf einem Tisch | {x} posé{e} sur une table
  {x} sitting on a wooden table | {nom} auf einem Holztisch | {x} posé{e} sur une table en bois
  {x} on a counter | {nom} auf einer Theke | {x} sur un comptoir
  a person holding {x} | eine Person hält {acc} | une personne tenant {x}
  a man is holding {x} in his hand | ein Mann hält {acc} in der Hand | un homme tient {x} dans sa main
  a table with {x} and {y} | ein Tisch mit {dat} und {y_dat} | une table avec {x} et {y}
  {x} sitting next to {y} | {nom} neben {y_dat} | {x} à côté d'{y}

# By the kinds of the glossary.
animal: |
  {x} standing in a field | {nom} steht auf einem Feld | {x} debout dans un champ
  {x} is standing in the grass | {nom} steht im Gras | {x} est debout dans l'herbe
  {x} sitting on a rock | {nom} sitzt auf einem Felsen | {x} assis{e} sur un rocher
  {x} perched on a tree branch | {nom} sitzt auf einem Ast | {x} perché{e} sur une branche d'arbre
  {x} laying on the ground | {nom} liegt auf dem Boden | {x} allongé{e} sur le sol
  {x} laying on a bed | {nom} liegt auf einem Bett | {x} allongé{e} sur un lit
  {x} swimming in the water | {nom} schwimmt im Wasser | {x} nageant dans l'eau
  {x} grazing in a grassy field | {nom} grast auf einer Wiese | {x} broutant dans un champ herbeux
  {x} standing next to {y} | {nom} steht neben {y_dat} | {x} debout à côté d'{y}
  {x} in a zoo enclosure | {nom} in einem Zoogehege | {x} dans un enclos de zoo

thing: |
  a desk with {x} on it | ein Schreibtisch mit {dat} darauf | un bureau avec {x} dessus

person: |
  {x} standing in a room | {nom} steht in einem Raum | {x} debout dans une pièce
  {x} is talking to {y} | {nom} spricht mit {y_dat} | {x} parle à {y}

plant: |
  {x} growing in a garden | {nom} wächst in einem Garten | {x} poussant dans un jardin
  {x} with green leaves | {nom} mit grünen Blättern | {x} avec des feuilles vertes
  {x} against a blue sky | {nom} vor blauem Himmel | {x} sur fond de ciel bleu

food: |
  a white plate topped with {x} | ein weißer Teller mit {dat} | une assiette blanche garnie d'{x}
  a plate with {x} and {y} on it | ein Teller mit {dat} und {y_dat} darauf | une assiette avec {x} et {y} dessus
  {x} sitting on a plate | {nom} auf einem Teller | {x} posé{e} sur une assiette

clothing: |
  a man wearing {x} | ein Mann trägt {acc} | un homme portant {x}
  a woman is wearing {x} and {y} | eine Frau trägt {acc} und {y_acc} | une femme porte {x} et {y}
  a child with {x} | ein Kind mit {dat} | un enfant avec {x}

furniture: |
  a room with {x} and {y} | ein Zimmer mit {dat} und {y_dat} | une pièce avec {x} et {y}
  a bathroom with {x} and {y} | ein Badezimmer mit {dat} und {y_dat} | une salle de bain avec {x} et {y}
  a kitchen with {x} and {y} | eine Küche mit {dat} und {y_dat} | une cuisine avec {x} et {y}
  a living room with {x} | ein Wohnzimmer mit {dat} | un salon avec {x}
  a bedroom with {x} and a window | ein Schlafzimmer mit {dat} und einem Fenster | une chambre avec {x} et une fenêtre
  {x} sitting in a bathroom | {nom} in einem Badezimmer | {x} dans une salle de bain

vehicle: |
  {x} driving down a street | {nom} fährt eine Straße entlang | {x} roulant dans une rue
  {x} parked on the side of the road | {nom} parkt am Straßenrand | {x} garé{e} au bord de la route
  {x} is parked in a parking lot | {nom} steht auf einem Parkplatz | {x} est garé{e} sur un parking
  {x} parked next to {y} | {nom} parkt neben {y_dat} | {x} garé{e} à côté d'{y}

train: |
  {x} traveling down train tracks | {nom} fährt auf Bahngleisen | {x} roulant sur une voie ferrée
  {x} pulling into a train station | {nom} fährt in einen Bahnhof ein | {x} entrant dans une gare
  {x} sitting on the tracks | {nom} steht auf den Gleisen | {x} à l'arrêt sur les rails

boat: |
  {x} floating on a body of water | {nom} treibt auf einem Gewässer | {x} flottant sur un plan d'eau
  {x} docked in a harbor | {nom} liegt in einem Hafen | {x} amarré{e} dans un port

aircraft: |
  {x} flying in the sky | {nom} fliegt am Himmel | {x} volant dans le ciel
  {x} flying through a cloudy sky | {nom} fliegt durch einen bewölkten Himmel | {x} volant dans un ciel nuageux
  {x} sitting on top of a runway | {nom} steht auf einer Landebahn | {x} sur une piste
  {x} parked on the tarmac | {nom} steht auf dem Rollfeld | {x} garé{e} sur le tarmac

place: |
  {x} at sunset | {nom} bei Sonnenuntergang | {x} au coucher du soleil
  {x} at night | {nom} bei Nacht | {x} la nuit
  an aerial view of {x} | eine Luftaufnahme von {dat} | une vue aérienne d'{x}
  {x} under a cloudy sky | {nom} unter bewölktem Himmel | {x} sous un ciel nuageux
  {x} with mountains in the background | {nom} mit Bergen im Hintergrund | {x} avec des montagnes en arrière-plan
  {x} with {y} in the foreground | {nom} mit {y_dat} im Vordergrund | {x} avec {y} au premier plan
  {x} surrounded by trees | {nom} inmitten von Bäumen | {x} entouré{e} d'arbres
  {x} on the side of a street | {nom} am Straßenrand | {x} au bord d'une rue
  {x} sitting in the middle of a field | {nom} mitten auf einem Feld | {x} au milieu d'un champ
  {x} in front of {y} | {nom} vor {y_dat} | {x} devant {y}
  a view of {x} | ein Blick auf {acc} | une vue d'{x}

served: |
  a bowl of {x} on a table | eine Schüssel mit {dat} auf einem Tisch | un bol d'{x} sur une table
  a plate of {x} and {y} | ein Teller mit {dat} und {y_dat} | une assiette d'{x} et d'{y}

several: |
  two {xs} | zwei {xs} | deux {xs}
  a couple of {xs} next to each other | ein paar {xs} nebeneinander | deux {xs} côte à côte
  a man looking at some {xs} | ein Mann betrachtet einige {xs} | un homme regardant des {xs}
  several {xs} in a row | mehrere {xs} in einer Reihe | plusieurs {xs} en rang
  a bunch of {xs} | viele {xs} | un tas de {xs}

herds: |
  a herd of {xs} grazing in a field | eine Herde {xs} grast auf einem Feld | un troupeau de {xs} broutant dans un champ
  two {xs} standing next to each other | zwei {xs} stehen nebeneinander | deux {xs} debout côte à côte
  a group of {xs} standing in the grass | eine Gruppe {xs} steht im Gras | un groupe de {xs} debout dans l'herbe

colours: |
  white | weiße | blanc/blanche
  black | schwarze | noir/noire
  red | rote | rouge/rouge
  blue | blaue | bleu/bleue
  green | grüne | vert/verte
  yellow | gelbe | jaune/jaune
  brown | braune | marron/marron
  gray | graue | gris/grise
  black and white | schwarz-weiße | noir et blanc/noire et blanche

with blanks: |
  {x} with the number □ | {nom} mit der Nummer □ | {x} avec le numéro □
  {x} that costs □ | {nom} für □ | {x} à □
  {x} weighs □ | {nom} wiegt □ | {x} pèse □
  {x} in □ | {nom} in □ | {x} à □
  {x} in □ in the year □ | {nom} in □ im Jahr □ | {x} à □ en □
  {x} with the words "□" | {nom} mit der Aufschrift „□“ | {x} avec l'inscription « □ »
  a clock next to {x} shows □ | eine Uhr neben {dat} zeigt □ | une horloge à côté d'{x} indique □
  □ pays □ for {x} | □ zahlt □ für {acc} | □ paie □ pour {x}
  □ gives □ {x} | □ gibt □ {acc} | □ donne à □ {x}
  □ and □ are looking at {x} | □ und □ betrachten {acc} | □ et □ regardent {x}
  the dog of □ is next to {x} | der Hund von □ ist neben {dat} | le chien de □ est à côté d'{x}
  a photo of {x} by □ | ein Foto von {dat} von □ | une photo d'{x} par □

negated things: |
  a room without {xs} | ein Zimmer ohne {xs} | une pièce sans {xs}
  a street without any {xs} | eine Straße ohne {xs} | une rue sans {xs}
  a man without {x} | ein Mann ohne {acc} | un homme sans {bare}
  there are no {xs} in the picture | auf dem Bild sind keine {xs} | il n'y a pas de {xs} sur la photo
  there is no {bare} here | hier ist k{nom} | il n'y a pas de {bare} ici
  no {xs} are in the park | im Park sind keine {xs} | il n'y a pas de {xs} dans le parc
  the woman has no {bare} | die Frau hat k{acc} | la femme n'a pas de {bare}
  the boy does not have {x} | der Junge hat k{acc} | le garçon n'a pas de {bare}
  a girl is not holding {x} | ein Mädchen hält k{acc} | une fille ne tient pas de {bare}
  this is not {x} | das ist k{nom} | ce n'est pas {x}
  there is nothing next to {x} | neben {dat} ist nichts | il n'y a rien à côté d'{x}

subjects: |
  a man | ein Mann | un homme
  a woman | eine Frau | une femme
  the boy | der Junge | le garçon
  a little girl | ein kleines Mädchen | une petite fille
  the child | das Kind | l'enfant
  a man in a blue shirt | ein Mann in einem blauen Hemd | un homme en chemise bleue
  the old woman | die alte Frau | la vieille femme
  a person | eine Person | une personne
  □ | □ | □

# A verb, and what follows it. German's {k} and {nicht} are where a negation goes.
predicates: |
  wear/wearing/a hat | trägt/{k}einen Hut | porte/un chapeau
  wear/wearing/a shirt | trägt/{k}ein Hemd | porte/une chemise
  wear/wearing/a helmet | trägt/{k}einen Helm | porte/un casque
  wear/wearing/a jacket | trägt/{k}eine Jacke | porte/une veste
  hold/holding/a ball | hält/{k}einen Ball | tient/un ballon
  read/reading/a book | liest/{k}ein Buch | lit/un livre
  eat/eating/a sandwich | isst/{k}ein Sandwich | mange/un sandwich
  drive/driving/a car | fährt/{k}ein Auto | conduit/une voiture
  look/looking/at the camera | blickt/{nicht}in die Kamera | regarde/l'objectif
  smile/smiling/ | lächelt/{nicht} | sourit/
  run/running/ | rennt/{nicht} | court/
  dance/dancing/ | tanzt/{nicht} | danse/
  sleep/sleeping/on the sofa | schläft/{nicht}auf dem Sofa | dort/sur le canapé
  play/playing/in the snow | spielt/{nicht}im Schnee | joue/dans la neige
  swim/swimming/in the lake | schwimmt/{nicht}im See | nage/dans le lac
  walk/walking/on the sidewalk | geht/{nicht}auf dem Gehweg | marche/sur le trottoir
  work/working/in the kitchen | arbeitet/{nicht}in der Küche | travaille/dans la cuisine
  jump/jumping/into the water | springt/{nicht}ins Wasser | saute/dans l'eau
  talk/talking/on the phone | spricht/{nicht}am Telefon | parle/au téléphone
  see/seeing/a dog | sieht/{k}einen Hund | voit/un chien
  see/seeing/the woman | sieht/die Frau {nicht} | voit/la femme
  hear/hearing/a bird | hört/{k}einen Vogel | entend/un oiseau
  like/liking/the food | mag/das Essen {nicht} | aime/la nourriture
  want/wanting/a cake | will/{k}einen Kuchen | veut/un gâteau
  know/knowing/the man | kennt/den Mann {nicht} | connaît/l'homme
  buy/buying/a book | kauft/{k}ein Buch | achète/un livre
  open/opening/the door | öffnet/die Tür {nicht} | ouvre/la porte
  show/showing/a picture | zeigt/{k}ein Bild | montre/une photo
  take/taking/a photo | macht/{k}ein Foto | prend/une photo
  drink/drinking/a beer | trinkt/{k}ein Bier | boit/une bière
  help/helping/the boy | hilft/dem Jungen {nicht} | aide/le garçon
  find/finding/a ball | findet/{k}einen Ball | trouve/un ballon
  wait/waiting/for the bus | wartet/{nicht}auf den Bus | attend/le bus

# A scene is a frame with a verb and what follows it. {v} is the finite verb, {ing} the participle, and {rest} the rest.
frames: |
  {x} {ing} {rest} | {nom} {v} {rest} | {x} {ing} {rest}
  {x} {ing} {rest} | {nom} {v} {rest} | {x} {ing} {rest}
  {x} is {ing} {rest} | {nom} {v} {rest} | {x} {v} {rest}
  {x} is {ing} {rest} | {nom} {v} {rest} | {x} {v} {rest}
  {x} that is {ing} {rest} | {nom}, {who} {rest} {v} | {x} qui {v} {rest}
  a close up of {x} {ing} {rest} | eine Nahaufnahme von {dat}, {who} {rest} {v} | un gros plan d'{x} {ing} {rest}
  a close up of {x} {ing} {rest} | eine Nahaufnahme von {dat}, {who} {rest} {v} | un gros plan d'{x} {ing} {rest}
  a drawing of {x} {ing} {rest} | eine Zeichnung von {dat}, {who} {rest} {v} | un dessin d'{x} {ing} {rest}
  a painting of {x} {ing} {rest} | ein Gemälde von {dat}, {who} {rest} {v} | un tableau d'{x} {ing} {rest}
  a black and white photo of {x} {ing} {rest} | ein Schwarzweißfoto von {dat}, {who} {rest} {v} | une photo en noir et blanc d'{x} {ing} {rest}
  two {xs} {ing} {rest} | zwei {xs} {vs} {rest} | deux {xs} {ings} {rest}
  three {xs} are {ing} {rest} | drei {xs} {vs} {rest} | trois {xs} {vs} {rest}
  a couple of {xs} {ing} {rest} | ein paar {xs} {vs} {rest} | deux {xs} {ings} {rest}
  a bunch of {xs} {ing} {rest} | viele {xs} {vs} {rest} | plusieurs {xs} {ings} {rest}
  a bunch of {xs} are {ing} {rest} | viele {xs} {vs} {rest} | plusieurs {xs} {vs} {rest}
  a group of {xs} {ing} {rest} | eine Gruppe von {xs_dat} {v} {rest} | un groupe de {xs} {ings} {rest}
  a group of {xs} are {ing} {rest} | eine Gruppe von {xs_dat} {v} {rest} | un groupe de {xs} {vs} {rest}

scenes:  # a verb is its participle | German's singular/plural | French's participle and finite verb, in both numbers
  - kinds: [animal, person]
    verbs: |
      standing | steht/stehen | debout/debout/est debout/sont debout
      standing | steht/stehen | debout/debout/est debout/sont debout
      sitting | sitzt/sitzen | assis{e}/assis{es}/est assis{e}/sont assis{es}
      laying | liegt/liegen | allongé{e}/allongé{e}s/est allongé{e}/sont allongé{e}s
    rests: |
      in a field | auf einem Feld | dans un champ
      in the grass | im Gras | dans l'herbe
      in a grassy area | auf einer Grasfläche | dans une zone herbeuse
      in the middle of a field | mitten auf einem Feld | au milieu d'un champ
      in the dirt | auf der Erde | sur la terre
      in the snow | im Schnee | dans la neige
      in the sand | im Sand | dans le sable
      in the water | im Wasser | dans l'eau
      in the woods | im Wald | dans les bois
      in a cage | in einem Käfig | dans une cage
      in a living room | in einem Wohnzimmer | dans un salon
      on the ground | auf dem Boden | sur le sol
      on the floor | auf dem Fußboden | sur le sol
      on a tree branch | auf einem Ast | sur une branche d'arbre
      on a couch | auf einem Sofa | sur un canapé
      on top of a bed | auf einem Bett | sur un lit
      on top of a rock | auf einem Felsen | sur un rocher
      on top of a wooden bench | auf einer Holzbank | sur un banc en bois
      on top of a table | auf einem Tisch | sur une table
      on top of a mountain | auf dem Gipfel eines Berges | au sommet d'une montagne
      on top of a lush green field | auf einer saftig grünen Wiese | dans un champ verdoyant
      on top of a snow covered slope | auf einem schneebedeckten Hang | sur une pente enneigée
      on the side of a road | am Straßenrand | au bord d'une route
      on the edge of a cliff | am Rand einer Klippe | au bord d'une falaise
      next to a fence | neben einem Zaun | à côté d'une clôture
      in front of a window | vor einem Fenster | devant une fenêtre
      on a white background | vor weißem Hintergrund | sur un fond blanc
      in front of {y} | vor {y_dat} | devant {y}
      next to {y} | neben {y_dat} | à côté d'{y}
      on top of {y} | auf {y_dat} | sur {y}
  - kinds: [animal, person]
    verbs: |
      walking | geht/gehen | marchant/marchant/marche/marchent
      running | rennt/rennen | courant/courant/court/courent
    rests: |
      down a street | eine Straße entlang | dans une rue
      down a dirt road | einen Feldweg entlang | sur un chemin de terre
      across a field | über ein Feld | à travers un champ
      through a forest | durch einen Wald | à travers une forêt
      along a beach | am Strand entlang | le long d'une plage
      on a sand dune | auf einer Sanddüne | sur une dune de sable
      in the desert | in der Wüste | dans le désert
  - kinds: [animal]
    verbs: |
      swimming | schwimmt/schwimmen | nageant/nageant/nage/nagent
    rests: |
      in the ocean | im Meer | dans l'océan
      in a body of water | in einem Gewässer | dans un plan d'eau
      in a pond | in einem Teich | dans un étang
      in an aquarium | in einem Aquarium | dans un aquarium
  - kinds: [animal]
    verbs: |
      grazing | grast/grasen | broutant/broutant/broute/broutent
      eating | frisst/fressen | mangeant/mangeant/mange/mangent
    rests: |
      in a field | auf einem Feld | dans un champ
      in a pasture | auf einer Weide | dans un pâturage
      on a hillside | an einem Hang | sur une colline
  - kinds: [animal, aircraft]
    verbs: |
      flying | fliegt/fliegen | volant/volant/vole/volent
    rests: |
      in the air | in der Luft | dans les airs
      in the sky | am Himmel | dans le ciel
      through a blue sky | durch einen blauen Himmel | dans un ciel bleu
      over the ocean | über das Meer | au-dessus de l'océan
  - kinds: [person]
    verbs: |
      playing | spielt/spielen | jouant/jouant/joue/jouent
    rests: |
      a flute | Flöte | de la flûte
      a guitar | Gitarre | de la guitare
      a violin | Geige | du violon
      a trumpet | Trompete | de la trompette
      a piano | Klavier | du piano
      a saxophone | Saxofon | du saxophone
      an accordion | Akkordeon | de l'accordéon
      a musical instrument | ein Musikinstrument | d'un instrument de musique
      an instrument | ein Instrument | d'un instrument
      a video game | ein Videospiel | à un jeu vidéo
      a game of baseball | Baseball | au baseball
      with {y} | mit {y_dat} | avec {y}
  - kinds: [person]
    verbs: |
      holding | hält/halten | tenant/tenant/tient/tiennent
      using | benutzt/benutzen | utilisant/utilisant/utilise/utilisent
      looking at | betrachtet/betrachten | regardant/regardant/regarde/regardent
    rests: |
      {y} | {y_acc} | {y}
      {y} in a kitchen | {y_acc} in einer Küche | {y} dans une cuisine
      a drawing of {y} | eine Zeichnung von {y_dat} | un dessin d'{y}
      a piece of {y} | ein Stück von {y_dat} | un morceau d'{y}
  - kinds: [person]
    verbs: |
      riding | fährt/fahren | faisant/faisant/fait/font
    rests: |
      a motorcycle on a road | auf einer Straße Motorrad | de la moto sur une route
      a dirt bike on a track | auf einer Rennstrecke Geländemotorrad | de la moto tout-terrain sur une piste
      a bike down a street | auf einer Straße Fahrrad | du vélo dans une rue
      skis down a snow covered slope | auf einem schneebedeckten Hang Ski | du ski sur une pente enneigée
      a snowboard down a hill | auf einem Hügel Snowboard | du snowboard sur une colline
      a skateboard on a ramp | auf einer Rampe Skateboard | du skateboard sur une rampe
  - kinds: [thing, food, food, clothing, plant]  # which don't sit
    verbs: |
      sitting | befindet/befinden | posé{e}/posé{e}s/est posé{e}/sont posé{e}s
      sitting | befindet/befinden | posé{e}/posé{e}s/est posé{e}/sont posé{e}s
      laying | befindet/befinden | posé{e}/posé{e}s/est posé{e}/sont posé{e}s
    rests: |
      on a table | sich auf einem Tisch | sur une table
      on top of a table | sich auf einem Tisch | sur une table
      on top of a wooden table | sich auf einem Holztisch | sur une table en bois
      on top of a desk | sich auf einem Schreibtisch | sur un bureau
      on top of a counter | sich auf einer Theke | sur un comptoir
      on top of a white plate | sich auf einem weißen Teller | sur une assiette blanche
      on top of a cutting board | sich auf einem Schneidebrett | sur une planche à découper
      on a shelf | sich in einem Regal | sur une étagère
      on a white surface | sich auf einer weißen Fläche | sur une surface blanche
      on a white background | sich vor weißem Hintergrund | sur un fond blanc
      on the ground | sich auf dem Boden | sur le sol
      in the grass | sich im Gras | dans l'herbe
      inside of a box | sich in einer Schachtel | dans une boîte
      next to {y} | sich neben {y_dat} | à côté d'{y}
      on top of {y} | sich auf {y_dat} | sur {y}
  - kinds: [furniture, vehicle, boat, place, thing]
    verbs: |
      sitting | steht/stehen | situé{e}/situé{e}s/se trouve/se trouvent
    rests: |
      on the side of a lake | am Ufer eines Sees | au bord d'un lac
      on the side of a river | am Ufer eines Flusses | au bord d'une rivière
      on the side of a road | am Straßenrand | au bord d'une route
      on the side of a mountain | an einem Berghang | à flanc de montagne
      in the middle of a field | mitten auf einem Feld | au milieu d'un champ
      in the middle of a room | mitten in einem Raum | au milieu d'une pièce
      in front of a building | vor einem Gebäude | devant un bâtiment
      in a park | in einem Park | dans un parc
      on a sidewalk | auf einem Gehweg | sur un trottoir
      on top of a beach | an einem Strand | sur une plage
      next to {y} | neben {y_dat} | à côté d'{y}
  - kinds: [vehicle, train]
    verbs: |
      driving | fährt/fahren | roulant/roulant/roule/roulent
      traveling | fährt/fahren | roulant/roulant/roule/roulent
    rests: |
      down a road | eine Straße entlang | sur une route
      down a city street | eine Straße in der Stadt entlang | dans une rue de la ville
      down the tracks | auf den Gleisen | sur les rails
      on a highway | auf einer Autobahn | sur une autoroute
      on a race track | auf einer Rennstrecke | sur un circuit
      through a field | durch ein Feld | à travers un champ
  - kinds: [vehicle, aircraft]
    verbs: |
      parked | steht/stehen | garé{e}/garé{e}s/est garé{e}/sont garé{e}s
    rests: |
      on the side of a street | am Straßenrand | au bord d'une rue
      in a parking lot | auf einem Parkplatz | sur un parking
      at an airport | auf einem Flughafen | dans un aéroport
      on a runway | auf einer Landebahn | sur une piste
      in front of {y} | vor {y_dat} | devant {y}

# Without a verb, for any noun that the translator knows.
phrases: |
  {x} is on a wall | {nom} hängt an einer Wand | {x} est sur un mur
  {x} is on top of a white wall | {nom} ist oben an einer weißen Wand | {x} est en haut d'un mur blanc
  {x} on top of {y} | {nom} auf {y_dat} | {x} sur {y}
  {x} on the side of a building | {nom} an der Seite eines Gebäudes | {x} sur le côté d'un bâtiment
  {x} on a display | {nom} in einer Auslage | {x} sur un présentoir
  {x} with {y} on it | {nom} mit {y_dat} darauf | {x} avec {y} dessus
  {x} with {y} on top of it | {nom} mit {y_dat} darauf | {x} avec {y} dessus
  {x} with {y} in it | {nom} mit {y_dat} darin | {x} avec {y} à l'intérieur
  {x} with {y} inside of it | {nom} mit {y_dat} darin | {x} avec {y} à l'intérieur
  {x} with {y} in front of it | {nom} mit {y_dat} davor | {x} avec {y} devant
  {x} with {y} in the background | {nom} mit {y_dat} im Hintergrund | {x} avec {y} en arrière-plan
  {x} over the ocean | {nom} über dem Meer | {x} au-dessus de l'océan
  {x} over {y} | {nom} über {y_dat} | {x} au-dessus d'{y}
  a box filled with {xs} | eine mit {xs_dat} gefüllte Schachtel | une boîte remplie de {xs}
  a bowl filled with {xs} | eine mit {xs_dat} gefüllte Schüssel | un bol rempli de {xs}
  a table topped with {xs} | ein Tisch mit {xs_dat} darauf | une table couverte de {xs}
  a table with a variety of {xs} | ein Tisch mit verschiedenen {xs_dat} | une table avec une variété de {xs}
  a close up of a bunch of {xs} | eine Nahaufnahme von vielen {xs_dat} | un gros plan de plusieurs {xs}
  a close up of a pile of {xs} | eine Nahaufnahme von einem Haufen {xs} | un gros plan d'un tas de {xs}
  a bunch of different colored {xs} | viele verschiedenfarbige {xs} | plusieurs {xs} de couleurs différentes
  a row of {xs} | eine Reihe von {xs_dat} | une rangée de {xs}
  a pair of {xs} | ein Paar {xs} | une paire de {xs}
  a photo of {x} and {y} | ein Foto von {dat} und {y_dat} | une photo d'{x} et d'{y}
