# Each list runs from common to rare. A word is "English | German | French", and "/" separates
# equally right translations.

# German and French nouns are "gender singular plural". A French plural in -s is left out.
beings:
  - dog dogs | m Hund Hunde | m chien
  - woman women | f Frau Frauen | f femme
  - child children | n Kind Kinder | m enfant / m gamin
  - man men | m Mann Männer | m homme
  - cat cats | f Katze Katzen | m chat
  - teacher teachers | m Lehrer Lehrer / f Lehrerin Lehrerinnen | m professeur / f enseignante
  - horse horses | n Pferd Pferde | m cheval chevaux
  - girl girls | n Mädchen Mädchen | f fille
  - bird birds | m Vogel Vögel | m oiseau oiseaux
  - doctor doctors | m Arzt Ärzte / f Ärztin Ärztinnen | m médecin / m docteur
  - friend friends | m Freund Freunde / f Freundin Freundinnen | m ami / f amie
  - mouse mice | f Maus Mäuse | f souris souris
  - king kings | m König Könige | m roi
  - sheep sheep | n Schaf Schafe | m mouton
  - sister sisters | f Schwester Schwestern | f sœur
  - baker bakers | m Bäcker Bäcker | m boulanger
  - cow cows | f Kuh Kühe | f vache
  - fox foxes | m Fuchs Füchse | m renard
  - pig pigs | n Schwein Schweine | m cochon / m porc
  - aunt aunts | f Tante Tanten | f tante
  - wolf wolves | m Wolf Wölfe | m loup
  - goat goats | f Ziege Ziegen | f chèvre
  - painter painters | m Maler Maler | m peintre
  - rabbit rabbits | n Kaninchen Kaninchen | m lapin
  - bee bees | f Biene Bienen | f abeille
  - donkey donkeys | m Esel Esel | m âne
  - frog frogs | m Frosch Frösche | f grenouille
  - squirrel squirrels | n Eichhörnchen Eichhörnchen | m écureuil
things:
  - house houses | n Haus Häuser | f maison
  - car cars | n Auto Autos / m Wagen Wagen | f voiture / f auto
  - book books | n Buch Bücher | m livre
  - table tables | m Tisch Tische | f table
  - door doors | f Tür Türen | f porte
  - tree trees | m Baum Bäume | m arbre
  - flower flowers | f Blume Blumen | f fleur
  - boat boats | n Boot Boote | m bateau bateaux / f barque
  - apple apples | m Apfel Äpfel | f pomme
  - box boxes | f Kiste Kisten / f Schachtel Schachteln | f boîte / f caisse
  - chair chairs | m Stuhl Stühle | f chaise
  - window windows | n Fenster Fenster | f fenêtre
  - key keys | m Schlüssel Schlüssel | f clé
  - lamp lamps | f Lampe Lampen | f lampe
  - bicycle bicycles | n Fahrrad Fahrräder / n Rad Räder | m vélo / f bicyclette
  - letter letters | m Brief Briefe | f lettre
  - bottle bottles | f Flasche Flaschen | f bouteille
  - knife knives | n Messer Messer | m couteau couteaux
  - coat coats | m Mantel Mäntel | m manteau manteaux
  - bridge bridges | f Brücke Brücken | m pont
  - stone stones | m Stein Steine | f pierre
  - egg eggs | n Ei Eier | m œuf
  - mirror mirrors | m Spiegel Spiegel | m miroir / f glace
  - ladder ladders | f Leiter Leitern | f échelle
  - basket baskets | m Korb Körbe | m panier
  - candle candles | f Kerze Kerzen | f bougie
  - pillow pillows | n Kissen Kissen | m oreiller
  - umbrella umbrellas | m Schirm Schirme | m parapluie

# German gives the stem. French gives the masculine, the feminine and the side of the noun.
adjectives:
  - small | klein | petit petite before
  - red | rot | rouge rouge after
  - big | groß | grand grande before / gros grosse before
  - black | schwarz | noir noire after
  - white | weiß | blanc blanche after
  - pretty | hübsch / schön | joli jolie before
  - green | grün | vert verte after
  - strange | seltsam / merkwürdig | étrange étrange after / bizarre bizarre after
  - good | gut | bon bonne before
  - heavy | schwer | lourd lourde after
  - dirty | schmutzig / dreckig | sale sale after
  - grey | grau | gris grise after
  - bad | schlecht | mauvais mauvaise before
  - famous | berühmt | célèbre célèbre after
  - wet | nass | mouillé mouillée after
  - dangerous | gefährlich | dangereux dangereuse after

# Verbs are "singular plural", and in French also the infinitive.
transitive:
  - sees see | sieht sehen | voit voient voir
  - finds find | findet finden | trouve trouvent trouver
  - likes like | mag mögen | aime aiment aimer / apprécie apprécient apprécier
  - carries carry | trägt tragen | porte portent porter
  - seeks seek | sucht suchen | cherche cherchent chercher
  - draws draw | zeichnet zeichnen / malt malen | dessine dessinent dessiner
  - washes wash | wäscht waschen | lave lavent laver
  - hides hide | versteckt verstecken | cache cachent cacher
  - forgets forget | vergisst vergessen | oublie oublient oublier
  - pushes push | schiebt schieben | pousse poussent pousser
  - chooses choose | wählt wählen | choisit choisissent choisir
  - describes describe | beschreibt beschreiben | décrit décrivent décrire
# Their German object takes the dative.
dative:
  - helps help | hilft helfen | aide aident aider
  - follows follow | folgt folgen | suit suivent suivre
  - thanks thank | dankt danken | remercie remercient remercier
intransitive:
  - sleeps sleep | schläft schlafen | dort dorment dormir
  - plays play | spielt spielen | joue jouent jouer
  - waits wait | wartet warten | attend attendent attendre
  - runs run | läuft laufen / rennt rennen | court courent courir
  - sings sing | singt singen | chante chantent chanter
  - works work | arbeitet arbeiten | travaille travaillent travailler
  - laughs laugh | lacht lachen | rit rient rire
modals:
  - can can | kann können | peut peuvent
  - must must | muss müssen | doit doivent
reporting:
  - says say | sagt sagen | dit disent
  - thinks think | denkt denken / glaubt glauben | pense pensent / croit croient
  - knows know | weiß wissen | sait savent

# German also gives the case that follows.
prepositions:
  - with | mit dative | avec
  - for | für accusative | pour
  - behind | hinter dative | derrière
  - without | ohne accusative | sans
adverbs:
  - today | heute | aujourd'hui
  - now | jetzt / nun | maintenant
  - here | hier | ici
  - sometimes | manchmal | parfois / quelquefois
conjunctions:
  - because | weil / da | parce que / car
  - when | wenn | quand / lorsque
  - while | während | pendant que / tandis que
